"""Arguments and results that are nested in tuples, lists and dicts.

`flatten` takes the leaves out, and leaves a form that can be a dict's key:

    flatten({"image": array, "size": [5, 5]}, is_array, leaves)

appends `array` to `leaves`, and gives a form that says "a dict of a leaf and a list of the integers
5 and 5". `rebuild` puts other leaves back into it.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

Form: TypeAlias = tuple[Any, ...]

LEAF: Form = ("leaf",)


def flatten(tree: Any, is_leaf: Callable[[Any], bool], leaves: list[Any]) -> Form:
    kind = type(tree)
    if kind is tuple or kind is list or (isinstance(tree, tuple) and hasattr(tree, "_fields")):
        return ("list", kind, *[flatten(part, is_leaf, leaves) for part in tree])
    if kind is dict:
        return ("dict", tuple(tree), *[flatten(part, is_leaf, leaves) for part in tree.values()])
    if is_leaf(tree):
        leaves.append(tree)
        return LEAF
    if kind is float:
        return ("float", tree.hex())  # So that -0.0 differs from 0.0, and NaN equals itself.
    if kind is slice:
        return ("slice", flatten((tree.start, tree.stop, tree.step), is_leaf, leaves))
    return ("other", kind, tree)  # With its type, so that 1 differs from True.


def rebuild(form: Form, leaves: Iterator[Any]) -> Any:
    match form[0]:
        case "leaf":
            return next(leaves)
        case "list":
            parts = [rebuild(part, leaves) for part in form[2:]]
            return form[1](parts) if form[1] in (tuple, list) else form[1](*parts)
        case "dict":
            return dict(zip(form[1], [rebuild(part, leaves) for part in form[2:]], strict=True))
        case "float":
            return float.fromhex(form[1])
        case "slice":
            return slice(*rebuild(form[1], leaves))
    return form[2]


def leaf_names(form: Form, stem: str) -> Iterator[str]:
    """A dict's leaves have their keys for names, and a list's have numbers after the stem."""
    if form == LEAF:
        yield stem
    elif form[0] in ("list", "dict", "slice"):
        for k, part in enumerate(form[1:] if form[0] == "slice" else form[2:]):
            yield from leaf_names(part, str(form[1][k]) if form[0] == "dict" else f"{stem}{k}")
