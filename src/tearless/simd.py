"""A row of LANES numbers that a kernel keeps in vector registers.

Numba vectorises loops over memory, but a sum over a sparse row would then load and store its
running total for every entry, and a short loop would not be vectorised at all.
These few operations keep it in registers on any processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
BYTES = 32  # counted at once
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _row(context: Any, builder: Any, array: Any, args: Any, vector: Any = _VECTOR) -> Any:
    data = context.make_array(array)(context, builder, args[0]).data
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [args[1]])


def _load(_: Any, panel: Any, row: Any) -> Any:
    """`panel[row]`, where `panel` is C-contiguous and LANES wide."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row(context, builder, signature.args[0], args), typ=_VECTOR, align=8)

    return lanes(panel, types.intp), emit


def _store(_: Any, panel: Any, row: Any, value: Any) -> Any:
    """`panel[row] = value`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row(context, builder, signature.args[0], args), align=8)

    return types.void(panel, types.intp, lanes), emit


def _spread(_: Any, x: Any) -> Any:
    """The number x in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))

    return lanes(types.float64), emit


def _multiply_add(_: Any, a: Any, x: Any, y: Any) -> Any:
    """a x + y."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(args[0], args[1], flags=["contract"])
        return builder.fadd(product, args[2], flags=["contract"])

    return lanes(lanes, lanes, lanes), emit


def _exceeds(_: Any, x: Any, y: Any) -> Any:
    """Whether x > y in any lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(lanes, lanes), emit


def _add_bytes(_: Any, totals: Any, to: Any, panel: Any, row: Any) -> Any:
    """`totals[to] += panel[row]`, of 16 and 8 bits, as if both were BYTES wide."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        wide, narrow = (ir.VectorType(ir.IntType(bits), BYTES) for bits in (16, 8))
        total = _row(context, builder, signature.args[0], args[:2], wide)
        more = _row(context, builder, signature.args[2], args[2:], narrow)
        added = builder.zext(builder.load(more, typ=narrow, align=1), wide)
        builder.store(builder.add(builder.load(total, typ=wide, align=2), added), total, align=2)

    return types.void(totals, types.intp, panel, types.intp), emit


load, store, spread, multiply_add, exceeds, add_bytes = map(
    intrinsic, (_load, _store, _spread, _multiply_add, _exceeds, _add_bytes)
)
