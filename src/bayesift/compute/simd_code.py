"""Teaches Numba the functions of `compute/simd.py`, as LLVM's portable vector operations."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from bayesift.compute import simd
from bayesift.compute.simd import AHEAD, WIDTH

VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
ZEROS, ALIGNMENT = ir.Constant(VECTOR, [0.0] * WIDTH), ir.Constant(ir.IntType(32), 8)


class SimdType(types.Type):  # type: ignore[misc]
    pass


SIMD = SimdType("simd_vector")
register_model(SimdType)(lambda manager, type_: models.PrimitiveModel(manager, type_, VECTOR))


def _define(
    function: Any, result: Any, expected: tuple[Any, ...], emit: Callable[..., Any]
) -> None:
    """`emit` takes an LLVM builder and the arguments; an array comes as the address of its data."""

    def typer(*given: Any) -> Any:
        fits = len(given) == len(expected) and all(map(isinstance, given, expected))
        return result if fits else None

    # Numba reads the number of arguments from the typer's own signature.
    typers = [lambda a: typer(a), lambda a, b: typer(a, b), lambda a, b, c: typer(a, b, c)]
    typers += [lambda a, b, c, d: typer(a, b, c, d)]
    type_callable(function)(lambda _: typers[len(expected) - 1])

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = []
        for type_, value in zip(signature.args, arguments, strict=True):
            if isinstance(type_, types.Array):
                value = context.make_array(type_)(context, builder, value).data
            elif isinstance(type_, types.Integer):
                value = context.cast(builder, value, type_, types.int64)
            values.append(value)
        emitted = emit(builder, *values)
        return context.get_dummy_value() if result == types.void else emitted

    lower_builtin(function, *expected)(lower)


def _spread(builder: Any, value: Any) -> Any:
    indexes = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), [0] * WIDTH)
    empty = ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined)
    first = builder.insert_element(empty, value, ir.Constant(ir.IntType(32), 0))
    return builder.shuffle_vector(first, empty, indexes)


def _spread_from(builder: Any, data: Any, at: Any) -> Any:
    return _spread(builder, builder.load(builder.gep(data, [at])))


def _masked(builder: Any, data: Any, at: Any, count: Any) -> tuple[Any, Any]:
    steps = ir.Constant(ir.VectorType(count.type, WIDTH), list(range(WIDTH)))
    address = builder.bitcast(
        builder.gep(data, [at]), ir.VectorType(data.type.pointee, WIDTH).as_pointer()
    )
    return address, builder.icmp_signed("<", steps, _spread(builder, count))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    type_ = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, type_, f"llvm.{name}")
    return builder.call(function, arguments)


def _load(builder: Any, data: Any, at: Any, count: Any) -> Any:
    address, mask = _masked(builder, data, at, count)
    stored = address.type.pointee
    size = 8 if stored == VECTOR else 4
    name, zeros = f"masked.load.v{WIDTH}f{8 * size}.p0", ir.Constant(stored, None)
    return builder.fpext(
        _call(builder, name, stored, address, ALIGNMENT.type(size), mask, zeros), VECTOR
    )


def _store(builder: Any, data: Any, at: Any, count: Any, values: Any) -> None:
    address, mask = _masked(builder, data, at, count)
    _call(builder, f"masked.store.v{WIDTH}f64.p0", ir.VoidType(), values, address, ALIGNMENT, mask)


def _prefetch(builder: Any, data: Any, at: Any) -> None:
    address = builder.bitcast(
        builder.gep(data, [builder.add(at, at.type(AHEAD))]), cgutils.voidptr_t
    )
    for_reading, into_all_caches, as_data = (ir.IntType(32)(flag) for flag in (0, 3, 1))
    _call(builder, "prefetch.p0", ir.VoidType(), address, for_reading, into_all_caches, as_data)


def _choose(comparison: str, builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, first, second), first, second)


def _sqrt(builder: Any, values: Any) -> Any:
    return _call(builder, f"sqrt.v{WIDTH}f64", VECTOR, values)


def _log(builder: Any, values: Any) -> Any:
    """LLVM would call the C library for each lane. With x = m 2**e and m in [1, 2), this gives
    (e + 1/2) log 2 + 2 atanh(s), for s = (m - sqrt 2) / (m + sqrt 2), by ten terms of its sum."""

    def constant(value: float) -> Any:
        return _spread(
            builder, (ir.IntType(64) if isinstance(value, int) else VECTOR.element)(value)
        )

    bits = builder.bitcast(values, ir.VectorType(ir.IntType(64), WIDTH))
    biased = builder.sitofp(builder.lshr(bits, constant(52)), VECTOR)
    fraction = builder.and_(bits, constant(2**52 - 1))
    m, root = builder.bitcast(builder.or_(fraction, constant(1023 << 52)), VECTOR), constant(2**0.5)
    s = builder.fdiv(builder.fsub(m, root), builder.fadd(m, root))
    square, series = builder.fmul(s, s), constant(2 / 19)
    for power in range(17, 0, -2):
        series = builder.fadd(builder.fmul(series, square), constant(2 / power))
    whole = builder.fmul(builder.fsub(biased, constant(1022.5)), constant(math.log(2)))
    return builder.fadd(whole, builder.fmul(series, s))


def _unless_nan(builder: Any, tested: Any, values: Any) -> Any:
    return builder.select(builder.fcmp_ordered("ord", tested, tested), values, ZEROS)


def _any_nan(builder: Any, values: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_unordered("uno", values, values), ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


def _lane_sum(builder: Any, values: Any) -> Any:
    for step in (4, 2, 1):
        partners = [lane ^ step for lane in range(WIDTH)]
        indexes = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), partners)
        values = builder.fadd(values, builder.shuffle_vector(values, values, indexes))
    return builder.extract_element(values, ir.Constant(ir.IntType(32), 0))


_PLACE = types.Array, types.Integer, types.Integer
_define(simd.load, SIMD, _PLACE, _load)
_define(simd.store, types.void, (*_PLACE, SimdType), _store)
_define(simd.prefetch, types.void, _PLACE[:2], _prefetch)
_define(simd.spread, SIMD, (types.Float,), _spread)
_define(simd.spread_from, SIMD, _PLACE[:2], _spread_from)
_define(simd.maximum, SIMD, (SimdType, SimdType), partial(_choose, ">"))
_define(simd.minimum, SIMD, (SimdType, SimdType), partial(_choose, "<"))
_define(simd.sqrt, SIMD, (SimdType,), _sqrt)
_define(simd.log, SIMD, (SimdType,), _log)
_define(simd.unless_nan, SIMD, (SimdType, SimdType), _unless_nan)
_define(simd.any_nan, types.boolean, (SimdType,), _any_nan)
_define(simd.lane_sum, types.float64, (SimdType,), _lane_sum)
for _operator, _emit in (
    (operator.add, ir.IRBuilder.fadd),
    (operator.sub, ir.IRBuilder.fsub),
    (operator.mul, ir.IRBuilder.fmul),
    (operator.truediv, ir.IRBuilder.fdiv),
):
    _define(_operator, SIMD, (SimdType, SimdType), _emit)
