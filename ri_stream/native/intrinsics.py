"""The LLVM instructions behind `ops`.

Each function here is a numba intrinsic. It is given the types of its arguments, and returns its
signature and a function that emits its code. That function's `values` are the arguments themselves.
"""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import float32, int64, types, void
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from ri_stream.native import ops

BIT = ir.IntType(1)
BYTE = ir.IntType(8)
SHORT = ir.IntType(16)
INT = ir.IntType(32)
LONG = ir.IntType(64)
POINTER = ir.PointerType()
FLOATS = ir.VectorType(ir.FloatType(), ops.LANES)
# `sum_lines` takes half a line at a time, as 16 numbers of two bytes.
HALF_LINE = ops.LINE_BYTES // 2
SHORTS = ir.VectorType(SHORT, 16)
SUMS = ir.VectorType(INT, 8)
# The numbers that one instruction interleaves: the first or the last four of each 128 bits.
INTERLEAVED = ((0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15))


class _LanesType(types.Type):  # type: ignore[misc]
    """numba's type for `ops.Lanes`."""


def _lanes_model(manager: Any, lanes_type: Any) -> Any:
    return models.PrimitiveModel(manager, lanes_type, FLOATS)


register_model(_LanesType)(_lanes_model)
lanes = _LanesType("Lanes")


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    """Of an array's element."""
    data = context.make_array(array_type)(context, builder, array).data
    address = builder.gep(data, [at], source_etype=context.get_data_type(array_type.dtype))
    address.type = POINTER  # numba's pointers are still typed, which llvmlite has deprecated
    return address


def _call(builder: Any, name: str, parameter_types: list[Any], arguments: list[Any]) -> None:
    """Calls one of LLVM's own functions that returns nothing."""
    signature = ir.FunctionType(ir.VoidType(), parameter_types)
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    builder.call(function, arguments)


def _broadcast(builder: Any, vector: Any, value: Any) -> Any:
    first = builder.insert_element(vector(None), value, INT(0))
    all_from_first = ir.VectorType(INT, vector.count)(None)
    return builder.shuffle_vector(first, first, all_from_first)


def _pick(builder: Any, first: Any, second: Any, places: Iterable[int]) -> Any:
    """A vector of some elements of two others. The places of the second follow the first's."""
    listed = list(places)
    return builder.shuffle_vector(first, second, ir.VectorType(INT, len(listed))(listed))


def _prefetch_address(builder: Any, address: Any) -> None:
    for_reading = INT(0)
    keep_in_every_level = INT(3)
    data_cache = INT(1)
    arguments = [address, for_reading, keep_in_every_level, data_cache]
    _call(builder, "llvm.prefetch.p0", [POINTER, INT, INT, INT], arguments)


def _opaque(builder: Any, value: Any) -> Any:
    """The same integer, from an empty piece of assembly that the optimiser cannot see through."""
    return builder.asm(ir.FunctionType(LONG, [LONG]), "", "=r,0", [value], side_effect=False)


def _get(typing: Any, array_type: Any, at_type: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, at = values
        address = _address(context, builder, array_type, array, at)
        element = builder.load(address, typ=context.get_data_type(array_type.dtype))
        return context.cast(builder, element, array_type.dtype, int64)

    return int64(array_type, int64), emit


def _put(typing: Any, array_type: Any, at_type: Any, value_type: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        array, at, value = values
        element = context.cast(builder, value, int64, array_type.dtype)
        builder.store(element, _address(context, builder, array_type, array, at))

    return void(array_type, int64, int64), emit


def _load64(typing: Any, data_type: Any, at_type: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, at = values
        return builder.load(_address(context, builder, data_type, data, at), align=1, typ=LONG)

    return int64(data_type, int64), emit


def _store64(typing: Any, data_type: Any, at_type: Any, value_type: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data, at, value = values
        builder.store(value, _address(context, builder, data_type, data, at), align=1)

    return void(data_type, int64, int64), emit


def _bytes_between(typing: Any, data_type: Any, at_type: Any, low_type: Any, high_type: Any) -> Any:
    """One comparison of vectors. Bytes wrap, so `byte - low <= high - low` tests both ends."""
    vector = ir.VectorType(BYTE, 64)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, at, low, high = values
        loaded = builder.load(_address(context, builder, data_type, data, at), align=1, typ=vector)
        lows = _broadcast(builder, vector, builder.trunc(low, BYTE))
        highs = _broadcast(builder, vector, builder.trunc(high, BYTE))
        inside = builder.icmp_unsigned("<=", builder.sub(loaded, lows), builder.sub(highs, lows))
        # Otherwise LLVM keeps the bits as 64 booleans, and moves them one by one across branches.
        return _opaque(builder, builder.bitcast(inside, LONG))

    return int64(data_type, int64, int64, int64), emit


def _copy_bytes(
    typing: Any, target_type: Any, to_type: Any, source_type: Any, start_type: Any, size_type: Any
) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, to, source, start, size = values
        into = _address(context, builder, target_type, target, to)
        out_of = _address(context, builder, source_type, source, start)
        is_volatile = cgutils.false_bit
        arguments = [into, out_of, size, is_volatile]
        _call(builder, "llvm.memmove.p0.p0.i64", [POINTER, POINTER, LONG, BIT], arguments)

    return void(target_type, int64, source_type, int64, int64), emit


def _shift_right(typing: Any, value_type: Any, bits_type: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, bits = values
        return builder.lshr(value, bits)

    return int64(int64, int64), emit


def _folded_product(typing: Any, first_type: Any, second_type: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(value, wide) for value in values))
        high = builder.lshr(product, wide(64))
        return builder.trunc(builder.xor(high, product), LONG)

    return int64(int64, int64), emit


def _trailing_zeros(typing: Any, value_type: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zero_is_undefined = cgutils.false_bit
        return builder.cttz(values[0], zero_is_undefined)

    return int64(int64), emit


def _popcount(typing: Any, value_type: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return int64(int64), emit


def _prefetch(typing: Any, array_type: Any, at_type: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        array, at = values
        _prefetch_address(builder, _address(context, builder, array_type, array, at))

    return void(array_type, int64), emit


def _sum_lines(
    typing: Any,
    data_type: Any,
    offsets_type: Any,
    weights_type: Any,
    start_type: Any,
    end_type: Any,
    out_type: Any,
) -> Any:
    """Takes two terms at a time, and keeps the sums in registers until the end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data, offsets, weights, start, end, out = values

        def line_address(at: Any, later: int, byte: int) -> Any:
            term = builder.add(at, LONG(later))
            offset = builder.load(_address(context, builder, offsets_type, offsets, term), typ=INT)
            place = builder.add(builder.sext(offset, LONG), LONG(byte))
            return _address(context, builder, data_type, data, place)

        halves = [
            [cgutils.alloca_once_value(builder, SUMS(None)) for _ in range(4)] for _ in (0, 1)
        ]
        with cgutils.for_range_slice(builder, start, end, LONG(2)) as (at, _):
            address = _address(context, builder, weights_type, weights, at)
            two_weights = builder.load(address, align=2, typ=ir.VectorType(SHORT, 2))
            for half, sums in enumerate(halves):
                # Here it also keeps the halves apart, or they would need too many registers.
                _prefetch_address(builder, line_address(at, ops.LINES_AHEAD + half, 0))
                first = builder.load(line_address(at, 0, half * HALF_LINE), align=1, typ=SHORTS)
                second = builder.load(line_address(at, 1, half * HALF_LINE), align=1, typ=SHORTS)
                parts = _weighted_bytes(builder, first, second, two_weights)
                for total, part in zip(sums, parts, strict=True):
                    builder.store(builder.add(builder.load(total), part), total)
        for half, sums in enumerate(halves):
            ordered = _in_byte_order(builder, [builder.load(total) for total in sums])
            address = _address(context, builder, out_type, out, LONG(half * HALF_LINE))
            builder.store(ordered, address, align=4)

    return void(data_type, offsets_type, weights_type, int64, int64, out_type), emit


def _weighted_bytes(builder: Any, first: Any, second: Any, two_weights: Any) -> list[Any]:
    """The weighted sum of two half lines, in four vectors.

    It multiplies interleaved numbers and adds neighbours, which is one instruction on x86.
    """
    wide = ir.VectorType(INT, 16)
    factors = builder.sext(_pick(builder, two_weights, two_weights, [0, 1] * 8), wide)
    parts = []
    for places in INTERLEAVED:
        both = _pick(builder, first, second, [at + side for at in places for side in (0, 16)])
        low_bytes = builder.and_(both, SHORTS([255] * 16))
        high_bytes = builder.lshr(both, SHORTS([8] * 16))
        for cells in (low_bytes, high_bytes):
            products = builder.mul(builder.sext(cells, wide), factors)
            of_first = _pick(builder, products, products, range(0, 16, 2))
            of_second = _pick(builder, products, products, range(1, 16, 2))
            parts.append(builder.add(of_first, of_second))
    return parts


def _in_byte_order(builder: Any, parts: list[Any]) -> Any:
    """Joins four vectors like those of `_weighted_bytes`."""
    order = [2 * at + byte for places in INTERLEAVED for byte in (0, 1) for at in places]
    first = _pick(builder, parts[0], parts[1], range(16))
    second = _pick(builder, parts[2], parts[3], range(16))
    return _pick(builder, first, second, map(order.index, range(HALF_LINE)))


def _sum_segments(
    typing: Any,
    table_type: Any,
    width_type: Any,
    rows_type: Any,
    weights_type: Any,
    factor_type: Any,
    out_type: Any,
) -> Any:
    """Takes two bytes as one number, and has separate sums for the low and for the high bytes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        table, width, rows, weights, factor, out = values
        count = context.make_array(weights_type)(context, builder, weights).nitems
        last_row = builder.sub(
            context.make_array(rows_type)(context, builder, rows).nitems, LONG(1)
        )

        def cell_address(term: Any, byte: int) -> Any:
            row = builder.load(_address(context, builder, rows_type, rows, term), typ=INT)
            place = builder.add(builder.mul(builder.sext(row, LONG), width), LONG(byte))
            return _address(context, builder, table_type, table, place)

        halves = _broadcast(builder, SHORTS, builder.trunc(builder.lshr(count, LONG(1)), SHORT))
        sums = {
            byte: [cgutils.alloca_once_value(builder, halves) for _ in ("low", "high")]
            for byte in range(0, ops.SEGMENT_BYTES, HALF_LINE)
        }
        with cgutils.for_range(builder, count) as loop:
            later = builder.add(loop.index, LONG(ops.SEGMENTS_AHEAD))
            later = builder.select(builder.icmp_signed("<", later, last_row), later, last_row)
            for byte in range(0, ops.SEGMENT_BYTES, ops.LINE_BYTES):
                _prefetch_address(builder, cell_address(later, byte))
            address = _address(context, builder, weights_type, weights, loop.index)
            weight = builder.fmul(builder.load(address, typ=ir.FloatType()), factor)
            factors = _broadcast(builder, SHORTS, builder.fptosi(weight, SHORT))
            loaded = [
                builder.load(cell_address(loop.index, at), align=1, typ=SHORTS) for at in sums
            ]
            for pairs, totals in zip(loaded, sums.values(), strict=True):
                low_bytes = builder.shl(pairs, SHORTS([8] * 16))
                high_bytes = builder.and_(pairs, SHORTS([-256] * 16))
                for cells, total in zip((low_bytes, high_bytes), totals, strict=True):
                    product = _high_half_of_product(builder, cells, factors)
                    builder.store(builder.add(builder.load(total), product), total)

        in_byte_order = [at + side for at in range(16) for side in (0, 16)]
        for byte, (low, high) in sums.items():
            ordered = _pick(builder, builder.load(low), builder.load(high), in_byte_order)
            floats = builder.sitofp(ordered, ir.VectorType(ir.FloatType(), HALF_LINE))
            builder.store(floats, _address(context, builder, out_type, out, LONG(byte)), align=4)

    return void(table_type, int64, rows_type, weights_type, float32, out_type), emit


def _high_half_of_product(builder: Any, first: Any, second: Any) -> Any:
    """One instruction on x86."""
    wide = ir.VectorType(INT, 16)
    product = builder.mul(builder.sext(first, wide), builder.sext(second, wide))
    return builder.trunc(builder.lshr(product, wide([16] * 16)), SHORTS)


def _load_lanes(typing: Any, array_type: Any, at_type: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, at = values
        return builder.load(_address(context, builder, array_type, array, at), align=1, typ=FLOATS)

    return lanes(array_type, int64), emit


def _store_lanes(typing: Any, array_type: Any, at_type: Any, lanes_type: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        array, at, stored = values
        builder.store(stored, _address(context, builder, array_type, array, at), align=1)

    return void(array_type, int64, lanes), emit


def _fill_lanes(typing: Any, value_type: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _broadcast(builder, FLOATS, values[0])

    return lanes(float32), emit


def _multiply_add(typing: Any, first_type: Any, second_type: Any, added_type: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function_type = ir.FunctionType(FLOATS, [FLOATS] * 3)
        name = f"llvm.fmuladd.v{ops.LANES}f32"
        function = cgutils.get_or_insert_function(builder.module, function_type, name)
        return builder.call(function, values)

    return lanes(lanes, lanes, lanes), emit


def _sum_lanes(typing: Any, lanes_type: Any) -> Any:
    """Adds the second half to the first, until one float is left."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (sums,) = values
        while sums.type.count > 1:
            half = sums.type.count // 2
            first = _pick(builder, sums, sums, range(half))
            second = _pick(builder, sums, sums, range(half, 2 * half))
            sums = builder.fadd(first, second)
        return builder.extract_element(sums, INT(0))

    return float32(lanes), emit


def _as_array(typing: Any, pointer_type: Any, size_type: Any) -> Any:
    """`numba.carray`, which cannot be had without numba's runtime."""
    array_type = pointer_type.dtype[::1]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, size = values
        array = context.make_array(array_type)(context, builder)
        item_size = LONG(pointer_type.dtype.bitwidth // 8)
        context.populate_array(
            array, data=pointer, shape=[size], strides=[item_size], itemsize=item_size, meminfo=None
        )
        return array._getvalue()

    return array_type(pointer_type, int64), emit


as_array = intrinsic(_as_array)
INTRINSICS: dict[Callable[..., Any], Any] = {
    ops.get: intrinsic(_get),
    ops.put: intrinsic(_put),
    ops.load64: intrinsic(_load64),
    ops.store64: intrinsic(_store64),
    ops.bytes_between: intrinsic(_bytes_between),
    ops.copy_bytes: intrinsic(_copy_bytes),
    ops.shift_right: intrinsic(_shift_right),
    ops.folded_product: intrinsic(_folded_product),
    ops.trailing_zeros: intrinsic(_trailing_zeros),
    ops.popcount: intrinsic(_popcount),
    ops.prefetch: intrinsic(_prefetch),
    ops.sum_lines: intrinsic(_sum_lines),
    ops.sum_segments: intrinsic(_sum_segments),
    ops.load_lanes: intrinsic(_load_lanes),
    ops.store_lanes: intrinsic(_store_lanes),
    ops.fill_lanes: intrinsic(_fill_lanes),
    ops.multiply_add: intrinsic(_multiply_add),
    ops.sum_lanes: intrinsic(_sum_lanes),
}
