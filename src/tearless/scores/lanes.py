"""Arithmetic on the vectors of `tearless.simd`, for likelihoods.

A loop that calls the C library's exp or log takes one number at a time. These take all the lanes.
"""

from collections.abc import Callable
from functools import partial
from math import factorial, log, sqrt
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from tearless.arrays import Floats
from tearless.simd import LANES, lanes

_REALS, _BITS, _WHOLE = (
    ir.VectorType(kind, LANES) for kind in (ir.DoubleType(), ir.IntType(64), ir.IntType(32))
)
_MANTISSA, _BIAS = 52, 1023  # of a double


def padded(rows: int, width: int) -> Floats:
    """Zeros, whose rows are padded to whole vectors."""
    return np.zeros((rows, -(-width // LANES) * LANES))


def _all(x: float, kind: Any = _REALS) -> Any:
    return kind([x] * LANES)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    value = _all(coefficients[-1])
    for c in coefficients[-2::-1]:
        value = builder.fadd(builder.fmul(value, x), _all(c))
    return value


def _greater(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _exp(builder: Any, x: Any) -> Any:
    """Of x up to 700, as 2^k exp(r) with a small r. It is never less than exp(-300)."""
    x = _greater(builder, x, _all(-300.0))
    biased = builder.fadd(builder.fmul(x, _all(1 / log(2))), _all(_BIAS + 0.5))
    biased = builder.fptosi(biased, _WHOLE)
    k = builder.sitofp(builder.sub(biased, _all(_BIAS, _WHOLE)), _REALS)
    r = builder.fsub(x, builder.fmul(k, _all(log(2))))
    power = builder.bitcast(builder.shl(builder.zext(biased, _BITS), _all(_MANTISSA, _BITS)), _REALS)
    return builder.fmul(power, _polynomial(builder, r, [1 / factorial(k) for k in range(12)]))


def _log1p(builder: Any, x: Any) -> Any:
    """Of x >= 0, as k log 2 + 2 atanh(s) with a small s."""
    whole = builder.fadd(x, _all(1.0))
    bits, shift = builder.bitcast(whole, _BITS), _all(_MANTISSA, _BITS)
    k = builder.ashr(builder.sub(bits, builder.bitcast(_all(sqrt(0.5)), _BITS)), shift)
    m = builder.bitcast(builder.sub(bits, builder.shl(k, shift)), _REALS)
    is_small = builder.icmp_signed("==", k, _all(0, _BITS))  # Then 1 + x has lost some of x.
    above = builder.select(is_small, x, builder.fsub(m, _all(1.0)))
    s = builder.fdiv(above, builder.fadd(m, _all(1.0)))
    series = _polynomial(builder, builder.fmul(s, s), [2 / (2 * k + 1) for k in range(9)])
    powers = builder.fmul(builder.sitofp(builder.trunc(k, _WHOLE), _REALS), _all(log(2)))
    return builder.fadd(powers, builder.fmul(s, series))


def _folded(operation: Callable[..., Any], builder: Any, x: Any) -> Any:
    half = LANES
    while half := half // 2:
        turned = _WHOLE([(a + half) % LANES for a in range(LANES)])
        x = operation(builder, x, builder.shuffle_vector(x, x, turned))
    return builder.extract_element(x, ir.IntType(32)(0))


def _unary(emit: Callable[..., Any], result: Any = lanes) -> Any:
    return intrinsic(lambda _, x: (result(lanes), lambda _, builder, __, args: emit(builder, *args)))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(
        lambda _, x, y: (lanes(lanes, lanes), lambda _, builder, __, args: emit(builder, *args))
    )


exp, log1p = _unary(_exp), _unary(_log1p)
total, greatest = (
    _unary(partial(_folded, each), types.float64) for each in (ir.IRBuilder.fadd, _greater)
)
plus, minus, times, over, greater = map(
    _binary, (ir.IRBuilder.fadd, ir.IRBuilder.fsub, ir.IRBuilder.fmul, ir.IRBuilder.fdiv, _greater)
)
