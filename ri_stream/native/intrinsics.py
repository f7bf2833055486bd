"""The LLVM instructions behind `ops`."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import int64, void
from numba.core import cgutils
from numba.extending import intrinsic

from ri_stream.native import ops

LONG, INT, BYTE, POINTER = ir.IntType(64), ir.IntType(32), ir.IntType(8), ir.PointerType()


def _element(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    address = builder.gep(data, [at], source_etype=context.get_data_type(kind.dtype))
    address.type = POINTER  # numba's pointers are still typed, which llvmlite has deprecated
    return address


def _get(typing: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = builder.load(
            _element(context, builder, array, *values), typ=context.get_data_type(array.dtype)
        )
        return context.cast(builder, value, array.dtype, int64)

    return int64(array, int64), emit


def _put(typing: Any, array: Any, at: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        narrowed = context.cast(builder, values[2], int64, array.dtype)
        builder.store(narrowed, _element(context, builder, array, *values[:2]))

    return void(array, int64, int64), emit


def _load64(typing: Any, data: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _element(context, builder, data, *values)
        return builder.load(address, align=1, typ=LONG)

    return int64(data, int64), emit


def _store64(typing: Any, data: Any, at: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _element(context, builder, data, *values[:2])
        builder.store(values[2], address, align=1)

    return void(data, int64, int64), emit


def _bytes_between(typing: Any, data: Any, at: Any, low: Any, high: Any) -> Any:
    vector = ir.VectorType(BYTE, 64)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def repeated(value: Any) -> Any:
            first = builder.insert_element(vector(None), builder.trunc(value, BYTE), INT(0))
            return builder.shuffle_vector(first, first, ir.VectorType(INT, 64)(None))

        loaded = builder.load(_element(context, builder, data, *values[:2]), align=1, typ=vector)
        first, last = map(repeated, values[2:])
        inside = builder.icmp_unsigned("<=", builder.sub(loaded, first), builder.sub(last, first))
        return builder.bitcast(inside, LONG)

    return int64(data, int64, int64, int64), emit


def _copy_bytes(typing: Any, target: Any, to: Any, source: Any, start: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        into = _element(context, builder, target, *values[:2])
        out_of = _element(context, builder, source, *values[2:4])
        kind = ir.FunctionType(ir.VoidType(), [POINTER, POINTER, LONG, ir.IntType(1)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.memmove.p0.p0.i64")
        builder.call(function, [into, out_of, values[4], cgutils.false_bit])

    return void(target, int64, source, int64, int64), emit


def _shift_right(typing: Any, value: Any, bits: Any) -> Any:
    return int64(int64, int64), lambda context, builder, signature, values: builder.lshr(*values)


def _trailing_zeros(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return int64(int64), emit


def _popcount(typing: Any, value: Any) -> Any:
    return int64(int64), lambda context, builder, signature, values: builder.ctpop(values[0])


def _prefetch(typing: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _element(context, builder, array, *values)
        kind = ir.FunctionType(ir.VoidType(), [POINTER, INT, INT, INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_in_every_level, data_cache = INT(0), INT(3), INT(1)
        builder.call(function, [address, for_reading, keep_in_every_level, data_cache])

    return void(array, int64), emit


def _as_array(typing: Any, data: Any, size: Any) -> Any:
    """`numba.carray`, which cannot be had without numba's runtime."""
    kind = data.dtype[::1]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        step = LONG(data.dtype.bitwidth // 8)
        context.populate_array(
            array, data=values[0], shape=[values[1]], strides=[step], itemsize=step, meminfo=None
        )
        return array._getvalue()

    return kind(data, int64), emit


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
}
