"""Rows of a few numbers that a kernel keeps in vector registers.

Numba vectorises loops over memory, but a sum over a sparse row would then load and store its
running total for every entry, and a short loop would not be vectorised at all.
These few operations, with + - * /, keep it in registers on any processor.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16  # in a row, unless a kernel asks `vectors` for another count
BYTES = 32  # counted at once


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, number: Any, count: int) -> None:
        super().__init__(f"{count} lanes of {number}")
        self.number, self.count = number, count


@register_model(_Lanes)  # type: ignore[untyped-decorator]
def _model(manager: Any, lanes: _Lanes) -> Any:
    vector = ir.VectorType(manager[lanes.number].get_value_type(), lanes.count)
    return models.PrimitiveModel(manager, lanes, vector)


def _arithmetic(instruction: str, *operators: Any) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=["contract"])

    for each in operators:
        type_callable(each)(lambda _: lambda x, y: x if isinstance(x, _Lanes) and x == y else None)
        lower_builtin(each, _Lanes, _Lanes)(emit)


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub, operator.isub)
_arithmetic("fmul", operator.mul)
_arithmetic("fdiv", operator.truediv)


def _row(context: Any, builder: Any, array: Any, args: Any, vector: Any) -> Any:
    data = context.make_array(array)(context, builder, args[0]).data
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [args[1]])


def vectors(count: int) -> tuple[Any, Any]:
    """`load` and `spread` for rows of so many lanes. The other operations serve any count."""

    def load(_: Any, panel: Any, row: Any) -> Any:
        """`panel[row]`, where `panel` is C-contiguous and `count` wide."""

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector = context.get_value_type(signature.return_type)
            return builder.load(_row(context, builder, panel, args, vector), typ=vector, align=4)

        return _Lanes(panel.dtype, count)(panel, types.intp), emit

    def spread(_: Any, x: Any) -> Any:
        """The number x in every lane: in single precision if it is, and otherwise in double."""

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector = context.get_value_type(signature.return_type)
            first = builder.insert_element(vector(None), args[0], cgutils.int32_t(0))
            return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, count)(None))

        number = x if x == types.float32 else types.float64
        return _Lanes(number, count)(number), emit

    return intrinsic(load), intrinsic(spread)


def _store(_: Any, panel: Any, row: Any, value: Any) -> Any:
    """`panel[row] = value`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row(context, builder, panel, args, args[2].type), align=4)

    return types.void(panel, types.intp, value), emit


def _aligned(_: Any, panel: Any) -> Any:
    """A new `panel` less its last row, moved so that no row straddles a cache line."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array, word = context.make_array(panel)(context, builder, args[0]), cgutils.intp_t
        address = builder.add(builder.ptrtoint(array.data, word), word(63))
        array.data = builder.inttoptr(builder.and_(address, word(-64)), array.data.type)
        context.nrt.incref(builder, panel, args[0])
        return array._getvalue()

    return panel(panel), emit


def _root(_: Any, x: Any) -> Any:
    """The square root."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type])
        name = f"llvm.sqrt.v{x.count}f{x.number.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return x(x), emit


def _if_less(_: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where x < y, and `otherwise` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args[:2]), *args[2:])

    return x(x, x, x, x), emit


def _exceeds(_: Any, x: Any, y: Any) -> Any:
    """Whether x > y in any lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(x.count))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(x, x), emit


def _add_bytes(_: Any, totals: Any, to: Any, panel: Any, row: Any) -> Any:
    """`totals[to] += panel[row]`, of 16 and 8 bits, as if both were BYTES wide."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        wide, narrow = (ir.VectorType(ir.IntType(bits), BYTES) for bits in (16, 8))
        total = _row(context, builder, signature.args[0], args[:2], wide)
        more = _row(context, builder, signature.args[2], args[2:], narrow)
        added = builder.zext(builder.load(more, typ=narrow, align=1), wide)
        builder.store(builder.add(builder.load(total, typ=wide, align=2), added), total, align=2)

    return types.void(totals, types.intp, panel, types.intp), emit


load, spread = vectors(LANES)
store, aligned = map(intrinsic, (_store, _aligned))
root, if_less, exceeds, add_bytes = map(intrinsic, (_root, _if_less, _exceeds, _add_bytes))
