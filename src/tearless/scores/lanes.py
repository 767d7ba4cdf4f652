"""Functions of the vectors of `tearless.simd` in double precision, for likelihoods.

A loop that calls the C library's exp or log takes one number at a time. These take all the lanes.
"""

from collections.abc import Callable
from functools import partial
from math import factorial, log, sqrt
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from tearless.arrays import Floats
from tearless.simd import LANES

_MANTISSA, _BIAS = 52, 1023  # of a double


def padded(rows: int, width: int) -> Floats:
    """Zeros, whose rows are padded to whole vectors."""
    return np.zeros((rows, -(-width // LANES) * LANES))


def _like(x: Any, value: float) -> Any:
    return x.type([value] * x.type.count)


def _integers(x: Any, bits: int) -> Any:
    return ir.VectorType(ir.IntType(bits), x.type.count)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    value = _like(x, coefficients[-1])
    for c in coefficients[-2::-1]:
        value = builder.fadd(builder.fmul(value, x), _like(x, c))
    return value


def _greater(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _exp(builder: Any, x: Any) -> Any:
    """Of x up to 700, as 2^k exp(r) with a small r. It is never less than exp(-300)."""
    x = _greater(builder, x, _like(x, -300.0))
    biased = builder.fptosi(_polynomial(builder, x, [_BIAS + 0.5, 1 / log(2)]), _integers(x, 32))
    k = builder.sitofp(builder.sub(biased, _like(biased, _BIAS)), x.type)
    r = builder.fsub(x, builder.fmul(k, _like(x, log(2))))
    bits = builder.zext(biased, _integers(x, 64))
    power = builder.bitcast(builder.shl(bits, _like(bits, _MANTISSA)), x.type)
    return builder.fmul(power, _polynomial(builder, r, [1 / factorial(k) for k in range(13)]))


def _log1p(builder: Any, x: Any) -> Any:
    """Of x >= 0, as k log 2 + 2 atanh(s) with a small s."""
    one = _like(x, 1.0)
    bits = builder.bitcast(builder.fadd(x, one), _integers(x, 64))
    shift, lowest = _like(bits, _MANTISSA), builder.bitcast(_like(x, sqrt(0.5)), bits.type)
    k = builder.ashr(builder.sub(bits, lowest), shift)
    m = builder.bitcast(builder.sub(bits, builder.shl(k, shift)), x.type)
    is_small = builder.icmp_signed("==", k, _like(k, 0))  # Then 1 + x has lost some of x.
    s = builder.fdiv(builder.select(is_small, x, builder.fsub(m, one)), builder.fadd(m, one))
    series = _polynomial(builder, builder.fmul(s, s), [2 / (2 * k + 1) for k in range(10)])
    k = builder.sitofp(builder.trunc(k, _integers(x, 32)), x.type)
    return builder.fadd(builder.fmul(k, _like(x, log(2))), builder.fmul(s, series))


def _folded(operation: Callable[..., Any], builder: Any, x: Any) -> Any:
    half = count = x.type.count
    while half := half // 2:
        turned = _integers(x, 32)([(a + half) % count for a in range(count)])
        x = operation(builder, x, builder.shuffle_vector(x, x, turned))
    return builder.extract_element(x, ir.IntType(32)(0))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _context, builder, _signature, args: emit(builder, *args)


def _each(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, x: (x(x), _lowering(emit)))


def _of_all(operation: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, x: (x.number(x), _lowering(partial(_folded, operation))))


exp, log1p = _each(_exp), _each(_log1p)
greater = intrinsic(lambda _, x, y: (x(x, x), _lowering(_greater)))
total, greatest = _of_all(ir.IRBuilder.fadd), _of_all(_greater)
