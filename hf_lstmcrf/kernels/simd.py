"""Explicit vector registers for numba kernels.

LLVM vectorises plain loops, but it will not keep a block of sums in registers, which is where a small matrix product
gains its speed. A vector here is an LLVM vector of any width, which LLVM maps to the registers of the target. Vectors
take `+ - * /` with each other and with scalars. Indices are flat positions in a C-contiguous array, unchecked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from .compiler import FAST_MATH, HAS_INT16, HAS_MASKED_LOADS, LANES


class _Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(ir.IntType(32), lanes), None))


def _as_vector(context: Any, builder: Any, value: Any, value_type: Any, vector: _Vector) -> Any:
    if value_type == vector:
        return value
    return _broadcast(builder, context.cast(builder, value, value_type, vector.dtype), vector.lanes)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: _Vector, argument: int = 0) -> Any:
    data = context.make_array(signature.args[argument])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), context.get_value_type(vector).as_pointer())


def _call(builder: Any, name: str, vector: _Vector, result: Any, *args: Any) -> Any:
    """Emit a call of the LLVM intrinsic `name`, in which `{}` stands for the vector's type."""
    name = name.format(f"v{vector.lanes}{vector.dtype.name[0]}{vector.dtype.bitwidth}")
    declared = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [a.type for a in args]), name)
    return builder.call(declared, args, fastmath=("reassoc", "nsz") if "reduce" in name else ())


def _lane_mask(builder: Any, count: Any, lanes: int) -> Any:
    """Emit a mask that is true in the first `count` lanes."""
    numbers = ir.Constant(ir.VectorType(ir.IntType(32), lanes), list(range(lanes)))
    return builder.icmp_signed("<", numbers, _broadcast(builder, builder.trunc(count, ir.IntType(32)), lanes))


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """`splat(value, lanes)`: a vector of `value`'s type that holds it in every lane."""
    vector = _Vector(value, lanes.literal_value)
    return vector(value, lanes), lambda context, builder, signature, args: _broadcast(builder, args[0], vector.lanes)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`load(array, index, lanes)`: the elements from `index` on."""
    vector = _Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, types.intp, lanes), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """`store(array, index, vector)`: write the lanes to the elements from `index` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return (types.void(array, types.intp, vector), generate) if array.dtype == vector.dtype else None


@intrinsic(prefer_literal=True)
def load_masked(_: Any, array: Any, index: Any, lanes: Any, count: Any) -> Any:
    """`load_masked(array, index, lanes, count)`: as `load`, but lanes from `count` on are zero and not read."""
    vector = _Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zeros = ir.Constant(context.get_value_type(vector), None)
        address, mask = (
            _address(context, builder, signature, args, vector),
            _lane_mask(builder, args[3], vector.lanes),
        )
        arguments = "llvm.masked.load.{}.p0", vector, zeros.type, address, ir.IntType(32)(1), mask, zeros
        if HAS_MASKED_LOADS:
            return _call(builder, *arguments)
        # Elsewhere it takes a branch for each lane, so only the last piece of a row may pay for that.
        result = cgutils.alloca_once(builder, zeros.type)
        with builder.if_else(builder.icmp_signed(">=", args[3], args[3].type(vector.lanes))) as (full, partial):
            with full:
                builder.store(builder.load(address, align=1), result)
            with partial:
                builder.store(_call(builder, *arguments), result)
        return builder.load(result)

    return vector(array, types.intp, lanes, types.intp), generate


@intrinsic
def store_masked(_: Any, array: Any, index: Any, vector: Any, count: Any) -> Any:
    """`store_masked(array, index, vector, count)`: as `store`, but lanes from `count` on are not written."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, vector)
        # A masked store is slow on some processors, so only the last piece of a row takes one.
        with builder.if_else(builder.icmp_signed(">=", args[3], args[3].type(vector.lanes))) as (full, partial):
            with full:
                builder.store(args[2], address, align=1)
            with partial:
                mask = _lane_mask(builder, args[3], vector.lanes)
                _call(
                    builder, "llvm.masked.store.{}.p0", vector, ir.VoidType(), args[2], address, ir.IntType(32)(1), mask
                )

    return (types.void(array, types.intp, vector, types.intp), generate) if array.dtype == vector.dtype else None


@intrinsic
def transpose(_: Any, source: Any, at: Any, source_stride: Any, target: Any, to: Any, target_stride: Any) -> Any:
    """Copy the `(LANES, LANES)` square that starts at `source[at]`, transposed, to `target[to]`."""
    vector, half = _Vector(source.dtype, LANES), LANES // 2

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def row(side: int, number: int) -> Any:
            index = builder.add(args[side + 1], builder.mul(args[side + 2], args[side + 2].type(number)))
            return _address(context, builder, signature, (args[side], index), vector, side)

        rows, kind = [builder.load(row(0, number), align=1) for number in range(LANES)], ir.IntType(32)
        interleavings = [
            ir.VectorType(kind, LANES)([n // 2 + first + n % 2 * LANES for n in range(LANES)]) for first in (0, half)
        ]
        for _ in range(half.bit_length()):
            rows = [
                builder.shuffle_vector(rows[n], rows[n + half], lanes) for n in range(half) for lanes in interleavings
            ]
        for number, column in enumerate(rows):
            builder.store(column, row(3, number), align=1)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, index)`: start to fetch an element into the cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        address, flag = builder.bitcast(address, cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])

    return types.void(array, types.intp), generate


@intrinsic
def reduce_sum(_: Any, vector: Any) -> Any:
    """`reduce_sum(vector)`: the sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = args[0].type.element
        return _call(builder, "llvm.vector.reduce.fadd.{}", vector, scalar, scalar(0), args[0])

    return vector.dtype(vector), generate


@intrinsic
def multiply_add(_: Any, sums: Any, vector: Any, factor: Any) -> Any:
    """`multiply_add(sums, vector, factor)`: `sums + vector * factor`.

    An int32 lane holds two int16 values, whose two products are both added (x86's pmaddwd).
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factors = _broadcast(builder, args[2], vector.lanes)
        if vector.dtype != types.int32:
            return builder.fadd(args[0], builder.fmul(args[1], factors, flags=FAST_MATH), flags=FAST_MATH)

        def shuffle(first: Any, second: Any, lanes: range) -> Any:
            return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))

        if not HAS_INT16:  # never run, but it must compile
            return args[0]
        name = "llvm.x86.avx512.pmaddw.d.512" if LANES == 16 else "llvm.x86.avx2.pmadd.wd"
        halves, parts = ir.VectorType(ir.IntType(16), 2 * LANES), []
        for at in range(0, vector.lanes, LANES):
            pieces = (builder.bitcast(shuffle(x, x, range(at, at + LANES)), halves) for x in (args[1], factors))
            parts.append(_call(builder, name, vector, ir.VectorType(ir.IntType(32), LANES), *pieces))
        while len(parts) > 1:
            parts = [shuffle(a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return builder.add(args[0], parts[0])

    return vector(sums, vector, vector.dtype), generate


@intrinsic
def to_float32(_: Any, vector: Any) -> Any:
    """`to_float32(vector)`: its lanes as float32."""
    floats = _Vector(types.float32, vector.lanes)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return args[0] if vector == floats else builder.sitofp(args[0], context.get_value_type(floats))

    return floats(vector), generate


@intrinsic
def to_int16_pairs(_: Any, low: Any, high: Any) -> Any:
    """`to_int16_pairs(low, high)`: both rounded to int16, and joined lane by lane as int32."""
    pairs = _Vector(types.int32, low.lanes)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(pairs)
        first, second = (builder.fptosi(_call(builder, "llvm.rint.{}", low, x.type, x), kind) for x in args)
        return builder.or_(builder.and_(first, kind([0xFFFF] * low.lanes)), builder.shl(second, kind([16] * low.lanes)))

    return pairs(low, high), generate


def _lanewise(build: Callable[..., Any]) -> Any:
    """Return a binary intrinsic that emits `build(builder, a, b)`, with a scalar operand broadcast."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, _Vector) else right

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(args, signature.args, strict=True)
            return build(
                builder, *(_as_vector(context, builder, value, value_type, vector) for value, value_type in pairs)
            )

        return vector(left, right), generate

    return apply


# Both return their second argument where either is NaN.
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _overload_operator(operation: Any, in_place: Any, instruction: str) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=FAST_MATH))

    def implement(left: Any, right: Any) -> Any:
        if isinstance(left, _Vector) or isinstance(right, _Vector):
            return lambda left, right: apply(left, right)

    for function in (operation, in_place):
        overload(function, jit_options={"forceinline": True}, strict=False)(implement)


_overload_operator(operator.add, operator.iadd, "fadd")
_overload_operator(operator.sub, operator.isub, "fsub")
_overload_operator(operator.mul, operator.imul, "fmul")
_overload_operator(operator.truediv, operator.itruediv, "fdiv")
