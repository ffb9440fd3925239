"""Writes ops.py and its stub, beside the extension, from the engine's table of ops.

    write_ops.py EXTENSION

The line of `roll` in the table becomes:

    def roll(x: Operand, shifts: Integers, axes: Integers | None = None) -> Value:
        \"""Moves element i of each axis to (i + shift) mod n.\"""
        return apply("roll", [x], {"shifts": shifts, "axes": axes})[0]
"""

import importlib.util
import keyword
import sys
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

ANNOTATIONS = {
    "flag": "bool",
    "integer": "SupportsIndex",
    "number": "Number",
    "word": "str",
    "dtype": "DTypeLike",
    "integers": "Integers",
    "numbers": "ArrayLike",
    "bounds": "Sequence[int | None]",
    "margins": "ArrayLike",
    "modes": "Modes",
    "weights": "ArrayLike",
}

# In `mullion` itself these names mean what they do in NumPy.
NUMPY_NAMES = {
    "concat",
    "histogram",
    "matmul",
    "max",
    "min",
    "pad",
    "roll",
    "split",
    "stack",
    "transpose",
}

HEADER = '''"""Every op, with the name and the fields that it has in a graph file."""

from collections.abc import Sequence
from typing import SupportsIndex

from numpy.typing import ArrayLike, DTypeLike

from ._apply import apply
from ._types import Integers, Modes, Number, Operand
from ._value import Value
'''

AXES = "Without `axes`, its lists are for the last axes, and a single number is for every axis."
MODES = "The border modes are 'constant', with `value`, 'edge', 'reflect', 'symmetric' and 'wrap'."


class Field(NamedTuple):
    name: str
    kind: str
    required: bool
    default: object


class Op(NamedTuple):
    name: str
    inputs: list[str]
    fields: list[Field]
    doc: str
    gives_list: bool


def python_name(name: str) -> str:
    return name + "_" if keyword.iskeyword(name) else name


def read_table(extension: Path) -> list[Op]:
    spec = importlib.util.spec_from_file_location("_native", extension)
    assert spec is not None and spec.loader is not None
    native: Any = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(native)
    ops = []
    for name, inputs, entries, doc, gives_list in native.ops():
        fields = [Field(field, kind.name, *rest) for field, kind, *rest in entries]
        if any(field.kind == "graph" for field in fields):
            continue  # It takes a function, which the package traces.
        if any(field.kind == "operand" for field in fields):
            fields = []  # A number stands where the input would.
        ops.append(Op(name, inputs.split(), fields, doc, gives_list))
    return sorted(ops)


def parameters(op: Op) -> list[str]:
    required, optional = [], []
    for name in op.inputs:
        if name.endswith("?"):
            optional.append(f"{name[:-1]}: Operand | None = None")
        elif name.endswith("..."):
            required.append(f"{name[:-3]}: Sequence[Operand]")
        else:
            required.append(f"{name}: Operand")
    for field in op.fields:
        declared = f"{python_name(field.name)}: {ANNOTATIONS[field.kind]}"
        if field.required:
            required.append(declared)
        else:
            nullable = " | None" if field.default is None else ""
            optional.append(f"{declared}{nullable} = {field.default!r}")
    return required + optional


def heading(op: Op) -> str:
    notes = [op.doc]
    notes += [AXES for field in op.fields if field.name == "axes" and not field.required]
    notes += [MODES for field in op.fields if field.kind == "modes"]
    doc = "\n\n".join(textwrap.fill(note, 92) for note in notes)
    result = "list[Value]" if op.gives_list else "Value"
    signature = f"def {python_name(op.name)}({', '.join(parameters(op))}) -> {result}:\n"
    return signature + textwrap.indent(f'r"""{doc}"""\n', "    ")


def body(op: Op) -> str:
    def passed(name: str) -> str:
        if name.endswith("?"):
            return f"*([] if {name[:-1]} is None else [{name[:-1]}])"
        return f"*{name[:-3]}" if name.endswith("...") else name

    inputs = ", ".join(map(passed, op.inputs))
    fields = ", ".join(f'"{field.name}": {python_name(field.name)}' for field in op.fields)
    pick = "" if op.gives_list else "[0]"
    return f'    return apply("{op.name}", [{inputs}], {{{fields}}}){pick}\n'


def main() -> None:
    extension = Path(sys.argv[1])
    ops = read_table(extension)
    exported = [python_name(op.name) for op in ops if op.name not in NUMPY_NAMES]
    start = f"{HEADER}\n__all__ = {exported}\n"
    functions = [heading(op) + body(op) for op in ops]
    extension.with_name("ops.py").write_text("\n\n".join([start, *functions]))
    extension.with_name("ops.pyi").write_text("\n".join([start, *map(heading, ops)]))


if __name__ == "__main__":
    main()
