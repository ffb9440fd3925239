"""Ops that read their operands at the index itself."""

import operator
from collections.abc import Callable

import halide as hl

from .stages import Expr, Op, Position, Rule, Stage, constant, halide_type

FUNCTIONS: dict[str, Callable[..., Expr]] = {
    "div": operator.truediv,
    "floor_div": operator.truediv,  # Halide's integer division rounds down.
    "shl": operator.lshift,
    "shr": operator.rshift,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "sigmoid": lambda x: 1 / (1 + hl.exp(-x)),
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "mod", "neg", "xor")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{name: getattr(hl, name) for name in ("min", "max", "abs", "sqrt", "select")},
    **{name: getattr(hl, name) for name in ("floor", "ceil", "round", "exp", "log", "pow")},
    **{name: getattr(hl, name) for name in ("tanh", "erf", "sin", "cos", "atan2")},
}


def arithmetic(op: Op) -> Stage:
    def value(at: Position) -> Expr:
        operands = [x.spread(at) for x in op.inputs]
        if "scalar" in op.fields:
            operands.append(constant(op.inputs[0].dtype, op.fields["scalar"]))
        if op.fields.get("reverse"):
            operands.reverse()
        return FUNCTIONS[op.fields["op"]](*operands)

    return op.result(value)


def saturated(op: Op, x: Stage) -> Stage:
    def value(at: Position) -> Expr:
        whole = hl.round(x(at)) if x.dtype[0] == "f" else x(at)
        return hl.saturating_cast(halide_type(op.dtype), whole)

    return op.result(value, x.cheap)


def cast(op: Op) -> Stage:
    (x,) = op.inputs
    return saturated(op, x) if op.fields.get("saturate") else op.result(x, x.cheap)


def iota(op: Op) -> Stage:
    return op.result(lambda at: at[op.fields["axis"]], cheap=True)


RULES: dict[str, Rule] = {"cast": cast, "iota": iota, **dict.fromkeys(FUNCTIONS, arithmetic)}
