"""A vector type for numba, so that kernels say what stays in registers.

A vector is `WIDTH` consecutive floats of an array's last axis, and spans several registers.
Vectors add, subtract and multiply, with each other and with numbers. No index is checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model


def vector_width(triple: str, features: str) -> int:
    """The widest vector of which seven fit in the registers: six sums and one operand."""
    enabled = features.split(",")
    if "+avx512f" in enabled:
        return 4 * 16
    if "+avx" in enabled:
        return 2 * 8
    return 4 * 4 if triple.startswith(("aarch64", "arm64")) else 2 * 4


_triple, _, _features = cpu_target.target_context.codegen().magic_tuple()
WIDTH = vector_width(_triple, _features)
LINE = 16  # floats in a cache line

_FLOAT, _I32 = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, WIDTH)


class VectorType(types.Type):  # type: ignore[misc]
    pass


vector = VectorType("vector")
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


class _Emitter:
    """One call of an operation, as it is being compiled."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder = context, builder
        self.kinds, self.values = signature.args, values

    def vector(self, position: int) -> Any:
        """An argument as a vector. A number is repeated in every lane."""
        kind, value = self.kinds[position], self.values[position]
        if kind == vector:
            return value
        return self.repeat(self.context.cast(self.builder, value, kind, types.float32))

    def repeat(self, number: Any) -> Any:
        first = self.builder.insert_element(_VECTOR(ir.Undefined), number, _I32(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(_I32, WIDTH)(None))

    def address(self, target: Any) -> Any:
        """The place that the first two arguments, an array and an index, name."""
        builder = self.builder
        array = self.context.make_array(self.kinds[0])(self.context, builder, self.values[0])
        *outer, last = cgutils.unpack_tuple(builder, self.values[1])
        place = builder.bitcast(array.data, cgutils.voidptr_t)
        for index, stride in zip(outer, cgutils.unpack_tuple(builder, array.strides), strict=False):
            place = builder.gep(place, [builder.mul(index, stride)])
        place = builder.gep(builder.bitcast(place, _FLOAT.as_pointer()), [last])
        return builder.bitcast(place, target.as_pointer())

    def prefetch(self, floats: int) -> Any:
        first = self.address(ir.IntType(8))
        read, into_level_2, data = _I32(0), _I32(2), _I32(1)
        for offset in range(0, floats, LINE):
            line = self.builder.gep(first, [_I32(4 * offset)])
            self.call("prefetch.p0", ir.VoidType(), line, read, into_level_2, data)
        return self.context.get_dummy_value()

    def call(self, name: str, returns: Any, *values: Any, flags: tuple[str, ...] = ()) -> Any:
        kind = ir.FunctionType(returns, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, values, fastmath=flags)


def _operation(returns: Any, arity: int) -> Callable[[Callable[[_Emitter], Any]], Any]:
    def define(emit: Callable[[_Emitter], Any]) -> Any:
        def typed(*kinds: Any) -> Any:
            return returns(*kinds), lambda *call: emit(_Emitter(*call))

        typers = {
            1: lambda _, a: typed(a),
            2: lambda _, a, b: typed(a, b),
            3: lambda _, a, b, c: typed(a, b, c),
        }
        return intrinsic(typers[arity])

    return define


@_operation(vector, 1)
def splat(e: _Emitter) -> Any:
    """`splat(number)`"""
    return e.vector(0)


@_operation(vector, 2)
def load(e: _Emitter) -> Any:
    """`load(array, index)`"""
    return e.builder.load(e.address(_VECTOR), align=4)


@_operation(vector, 2)
def broadcast(e: _Emitter) -> Any:
    """`broadcast(array, index)` repeats one element."""
    return e.repeat(e.builder.load(e.address(_FLOAT)))


@_operation(types.none, 3)
def store(e: _Emitter) -> Any:
    """`store(array, index, vector)`"""
    e.builder.store(e.vector(2), e.address(_VECTOR), align=4)
    return e.context.get_dummy_value()


@_operation(types.none, 2)
def prefetch_line(e: _Emitter) -> Any:
    """`prefetch_line(array, index)` asks for one cache line. The index may be out of bounds."""
    return e.prefetch(LINE)


@_operation(types.none, 2)
def prefetch(e: _Emitter) -> Any:
    """`prefetch(array, index)` asks for a whole vector."""
    return e.prefetch(WIDTH)


@_operation(vector, 3)
def fma(e: _Emitter) -> Any:
    """`fma(a, b, c)` is `a * b + c`. Nothing else fuses, so every copy of a loop rounds alike."""
    return e.call(f"fmuladd.v{WIDTH}f32", _VECTOR, e.vector(0), e.vector(1), e.vector(2))


@_operation(vector, 2)
def at_least(e: _Emitter) -> Any:
    """`at_least(vector, floor)`"""
    value, floor = e.vector(0), e.vector(1)
    # This way round a NaN survives, as it does in torch, and so shows in the fill.
    return e.builder.select(e.builder.fcmp_ordered(">", floor, value), floor, value)


@_operation(types.float32, 1)
def total(e: _Emitter) -> Any:
    """`total(vector)` adds the lanes."""
    name = f"vector.reduce.fadd.v{WIDTH}f32"
    return e.call(name, _FLOAT, _FLOAT(0), e.vector(0), flags=("reassoc",))


def _define_operator(symbol: Any, instruction: str) -> None:
    apply = _operation(vector, 2)(lambda e: getattr(e.builder, instruction)(*map(e.vector, (0, 1))))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if vector in (a, b) else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
