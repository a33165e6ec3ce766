"""Explicit vector registers for numba kernels.

LLVM vectorises plain loops, but it will not keep a block of sums in registers, which is where a small matrix product
gains its speed. A vector here is an LLVM vector of any width, which LLVM maps to the registers of the host. Vectors
take `+ - * /` with each other and with scalars. Indices count elements of a C-contiguous array and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

try:
    import llvmlite.binding
    import numba
    from llvmlite import ir
    from numba.core import cgutils, types
    from numba.extending import intrinsic, models, overload, register_model
except ImportError:
    # Inside `try`, transformers does not demand these of a remote-code user, who gets the portable path.
    raise

# 32-bit floats in one register.
_FEATURES = llvmlite.binding.get_host_cpu_features()
LANES = 16 if _FEATURES.get("avx512f") else 8
# Whether `add_products` is quicker on pairs of 16-bit integers than on floats.
HAS_PAIRS = bool(_FEATURES.get("avx512bw" if LANES == 16 else "avx2"))

_FLAGS = ("contract", "nsz")
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": set(_FLAGS)}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, without the GIL, and keep the machine code on disk."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the install folder nor the user's cache is writable
        return numba.njit(**_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a piece of a kernel into its callers. It cannot allocate, and so pays for no reference counts."""
    return numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function)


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


def _as_vector(context: Any, builder: Any, value: Any, given: Any, vector: _Vector) -> Any:
    if given == vector:
        return value
    return _broadcast(builder, context.cast(builder, value, given, vector.dtype), vector.lanes)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: _Vector, place: int = 0) -> Any:
    data = context.make_array(signature.args[place])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), context.get_value_type(vector).as_pointer())


def _call(builder: Any, name: str, vector: _Vector, result: Any, *args: Any) -> Any:
    name = name.format(f"v{vector.lanes}{vector.dtype.name[0]}{vector.dtype.bitwidth}")
    declared = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [a.type for a in args]), name)
    return builder.call(declared, args, fastmath=("reassoc", "nsz") if "reduce" in name else ())


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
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
    """`store(array, index, vector)`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return (types.void(array, types.intp, vector), generate) if array.dtype == vector.dtype else None


@intrinsic(prefer_literal=True)
def load_upto(_: Any, array: Any, index: Any, lanes: Any, count: Any) -> Any:
    """`load_upto(array, index, lanes, count)`: as `load`, but lanes from `count` on are zero and not read."""
    vector = _Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zeros = ir.Constant(context.get_value_type(vector), None)
        address, mask = (
            _address(context, builder, signature, args, vector),
            _first_lanes(builder, args[3], vector.lanes),
        )
        return _call(builder, "llvm.masked.load.{}.p0", vector, zeros.type, address, ir.IntType(32)(1), mask, zeros)

    return vector(array, types.intp, lanes, types.intp), generate


@intrinsic
def store_upto(_: Any, array: Any, index: Any, vector: Any, count: Any) -> Any:
    """`store_upto(array, index, vector, count)`: as `store`, but lanes from `count` on are not written."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, vector)
        # A masked store is slow on some processors, so only the last piece of a row takes one.
        with builder.if_else(builder.icmp_signed(">=", args[3], args[3].type(vector.lanes))) as (whole, part):
            with whole:
                builder.store(args[2], address, align=1)
            with part:
                mask = _first_lanes(builder, args[3], vector.lanes)
                _call(
                    builder, "llvm.masked.store.{}.p0", vector, ir.VoidType(), args[2], address, ir.IntType(32)(1), mask
                )

    return (types.void(array, types.intp, vector, types.intp), generate) if array.dtype == vector.dtype else None


@intrinsic
def transpose(_: Any, source: Any, at: Any, step: Any, target: Any, to: Any, stride: Any) -> Any:
    """`transpose(source, at, step, target, to, stride)`: copy a square of `LANES` rows, with rows as columns."""
    vector, half = _Vector(source.dtype, LANES), LANES // 2

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def row(side: int, number: int) -> Any:
            index = builder.add(args[side + 1], builder.mul(args[side + 2], args[side + 2].type(number)))
            return _address(context, builder, signature, (args[side], index), vector, side)

        rows, kind = [builder.load(row(0, number), align=1) for number in range(LANES)], ir.IntType(32)
        zips = [
            ir.VectorType(kind, LANES)([n // 2 + first + n % 2 * LANES for n in range(LANES)]) for first in (0, half)
        ]
        for _ in range(half.bit_length()):
            rows = [builder.shuffle_vector(rows[n], rows[n + half], lanes) for n in range(half) for lanes in zips]
        for number, each in enumerate(rows):
            builder.store(each, row(3, number), align=1)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), generate


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """`total(vector)`: the sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = args[0].type.element
        return _call(builder, "llvm.vector.reduce.fadd.{}", vector, scalar, scalar(0), args[0])

    return vector.dtype(vector), generate


@intrinsic
def add_products(_: Any, sums: Any, vector: Any, factor: Any) -> Any:
    """`add_products(sums, vector, factor)`: `sums + vector * factor`.

    An int32 stands for two int16, whose two products are added: twice the work in one instruction.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factors = _broadcast(builder, args[2], vector.lanes)
        if vector.dtype != types.int32:
            return builder.fadd(args[0], builder.fmul(args[1], factors, flags=_FLAGS), flags=_FLAGS)

        def take(first: Any, second: Any, lanes: range) -> Any:
            return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))

        if not HAS_PAIRS:  # never run, but it must compile
            return args[0]
        name = "llvm.x86.avx512.pmaddw.d.512" if LANES == 16 else "llvm.x86.avx2.pmadd.wd"
        halves, parts = ir.VectorType(ir.IntType(16), 2 * LANES), []
        for at in range(0, vector.lanes, LANES):
            pieces = (builder.bitcast(take(each, each, range(at, at + LANES)), halves) for each in (args[1], factors))
            parts.append(_call(builder, name, vector, ir.VectorType(ir.IntType(32), LANES), *pieces))
        while len(parts) > 1:
            parts = [take(a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return builder.add(args[0], parts[0])

    return vector(sums, vector, vector.dtype), generate


@intrinsic
def to_floats(_: Any, vector: Any) -> Any:
    """`to_floats(vector)`: its lanes as float32."""
    floats = _Vector(types.float32, vector.lanes)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return args[0] if vector == floats else builder.sitofp(args[0], context.get_value_type(floats))

    return floats(vector), generate


@intrinsic
def to_pairs(_: Any, low: Any, high: Any) -> Any:
    """`to_pairs(low, high)`: both rounded to int16, and joined lane by lane as int32."""
    pairs = _Vector(types.int32, low.lanes)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(pairs)
        first, second = (builder.fptosi(_call(builder, "llvm.rint.{}", low, each.type, each), kind) for each in args)
        return builder.or_(builder.and_(first, kind([0xFFFF] * low.lanes)), builder.shl(second, kind([16] * low.lanes)))

    return pairs(low, high), generate


def _lanewise(build: Callable[..., Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, _Vector) else right

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(args, signature.args, strict=True)
            return build(builder, *(_as_vector(context, builder, value, given, vector) for value, given in pairs))

        return vector(left, right), generate

    return apply


# Both give their second argument where either is NaN.
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _define(operation: Any, in_place: Any, instruction: str) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FLAGS))

    def implement(left: Any, right: Any) -> Any:
        if isinstance(left, _Vector) or isinstance(right, _Vector):
            return lambda left, right: apply(left, right)

    for each in (operation, in_place):
        overload(each, jit_options={"forceinline": True}, strict=False)(implement)


_define(operator.add, operator.iadd, "fadd")
_define(operator.sub, operator.isub, "fsub")
_define(operator.mul, operator.imul, "fmul")
_define(operator.truediv, operator.itruediv, "fdiv")
