"""The LLVM instructions behind `ops`.

Each function here is a numba intrinsic. It is given the types of its arguments, and returns its
signature and a function that emits its code. That function's `values` are the arguments themselves.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import float32, int64, types, void
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from ri_stream.native import ops

BIT = ir.IntType(1)
BYTE = ir.IntType(8)
INT = ir.IntType(32)
LONG = ir.IntType(64)
POINTER = ir.PointerType()
FLOATS = ir.VectorType(ir.FloatType(), ops.LANES)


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
        return builder.bitcast(inside, LONG)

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
        address = _address(context, builder, array_type, array, at)
        for_reading = INT(0)
        keep_in_every_level = INT(3)
        data_cache = INT(1)
        arguments = [address, for_reading, keep_in_every_level, data_cache]
        _call(builder, "llvm.prefetch.p0", [POINTER, INT, INT, INT], arguments)

    return void(array_type, int64), emit


def _load_lanes(typing: Any, array_type: Any, at_type: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, at = values
        vector = ir.VectorType(context.get_data_type(array_type.dtype), ops.LANES)
        address = _address(context, builder, array_type, array, at)
        loaded = builder.load(address, align=1, typ=vector)
        if array_type.dtype == float32:
            return loaded
        convert = builder.sitofp if array_type.dtype.signed else builder.uitofp
        return convert(loaded, FLOATS)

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
            places = ir.VectorType(INT, half)
            first = builder.shuffle_vector(sums, sums, places(list(range(half))))
            second = builder.shuffle_vector(sums, sums, places(list(range(half, 2 * half))))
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
    ops.trailing_zeros: intrinsic(_trailing_zeros),
    ops.popcount: intrinsic(_popcount),
    ops.prefetch: intrinsic(_prefetch),
    ops.load_lanes: intrinsic(_load_lanes),
    ops.store_lanes: intrinsic(_store_lanes),
    ops.fill_lanes: intrinsic(_fill_lanes),
    ops.multiply_add: intrinsic(_multiply_add),
    ops.sum_lanes: intrinsic(_sum_lanes),
}
