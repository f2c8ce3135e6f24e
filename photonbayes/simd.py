"""A vector of float32 for Numba kernels.

LLVM vectorises only innermost loops that it can prove safe, which leaves a small matrix product at a
fraction of the processor's speed. With explicit vectors the code is the same on every processor: LLVM
splits each into the registers that exist. Nothing here checks bounds.

Vectors take `+ - * /` with each other and with numbers, and work only inside kernels.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Any = extending.intrinsic  # Its own annotations count an argument that callers do not pass.

_features = vars(config)["CPU_FEATURES"]
if _features is None:
    _features = binding.get_host_cpu_features().flatten()
WIDE = 64 if "+avx512f" in _features else 16
"""The lanes of a vector of which four fit in the registers with room to spare."""


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.llvm = ir.VectorType(ir.FloatType(), lanes)
        super().__init__(f"float32x{lanes}")


register_model(Vector)(lambda manager, vector: models.PrimitiveModel(manager, vector, vector.llvm))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, vector: Vector) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), vector.llvm.as_pointer())


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(vector.llvm(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.lanes)(None))


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    signature = ir.FunctionType(kind, [kind] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{kind.count}f32")
    return builder.call(function, values)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array.flat[index : index + lanes]` of a C-ordered float32 array. `lanes` is a constant."""
    if not isinstance(lanes, types.IntegerLiteral) or array.dtype != types.float32:
        return None
    vector = Vector(lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], vector), align=4)

    return vector(array, types.intp, lanes), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector into a C-ordered float32 array, from `array.flat[index]` on."""
    if array.dtype != types.float32:
        return None

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], vector), align=4)

    return types.void(array, types.intp, vector), emit


@intrinsic(prefer_literal=True)
def full(_: Any, number: Any, lanes: Any) -> Any:
    """A vector with one number in every lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(lanes.literal_value)
    return vector(number, lanes), lambda context, builder, _, v: _spread(
        context, builder, v[0], number, vector
    )


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        partial, lanes = values[0], vector.lanes
        while lanes := lanes // 2:
            mask = ir.VectorType(ir.IntType(32), lanes)
            halves = (mask(list(range(start, start + lanes))) for start in (0, lanes))
            partial = builder.fadd(*(builder.shuffle_vector(partial, partial, half) for half in halves))
        return builder.extract_element(partial, ir.IntType(32)(0))

    return types.float32(vector), emit


def _lanewise(function: Any, emit: Callable[..., Any], operands: int = 2) -> None:
    """Teach Numba `function` for vectors, with numbers spread over the lanes."""

    def result(*kinds: Any) -> Vector | None:
        return next((kind for kind in kinds if isinstance(kind, Vector)), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *pair, signature.return_type) for pair in pairs))

    if operands == 1:
        type_callable(function)(lambda _: lambda a: result(a))
        lower_builtin(function, Vector)(lower)
        return
    type_callable(function)(lambda _: lambda a, b: result(a, b))
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(lower)


def sqrt(a: Any) -> Any:
    """The square root of each lane."""
    raise TypeError("Vectors exist only inside kernels.")


def larger(a: Any, b: Any) -> Any:
    """In each lane `b` where it is larger, else `a`. A NaN in `a` stays."""
    raise TypeError("Vectors exist only inside kernels.")


def smaller(a: Any, b: Any) -> Any:
    """In each lane `b` where it is smaller, else `a`. A NaN in `a` stays."""
    raise TypeError("Vectors exist only inside kernels.")


def filled(a: Any, b: Any) -> Any:
    """In each lane `a`, or `b` where `a` is NaN."""
    raise TypeError("Vectors exist only inside kernels.")


def above(a: Any, b: Any) -> Any:
    """In each lane 1 where `a > b`, else 0."""
    raise TypeError("Vectors exist only inside kernels.")


for _names, _instruction in (
    ((operator.add, operator.iadd), "fadd"),
    ((operator.sub, operator.isub), "fsub"),
    ((operator.mul, operator.imul), "fmul"),
    ((operator.truediv,), "fdiv"),
):
    for _name in _names:
        _lanewise(_name, lambda code, a, b, op=_instruction: getattr(code, op)(a, b, flags=("contract",)))
_lanewise(sqrt, lambda code, a: _call(code, "sqrt", a), operands=1)
_lanewise(larger, lambda code, a, b: code.select(code.fcmp_ordered(">", b, a), b, a))
_lanewise(smaller, lambda code, a, b: code.select(code.fcmp_ordered("<", b, a), b, a))
_lanewise(filled, lambda code, a, b: code.select(code.fcmp_ordered("ord", a, a), a, b))
_lanewise(above, lambda code, a, b: code.uitofp(code.fcmp_ordered(">", a, b), a.type))
