"""The machine code through which Python calls a kernel, as it calls a function of an extension.

It checks and unpacks the arguments, and runs the kernel without the GIL. That takes a few
nanoseconds for each array, where asking NumPy for an array's address takes a microsecond.
"""

import ctypes
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from ri_stream.native.intrinsics import BYTE, INT, LONG, POINTER
from ri_stream.native.signature import ARRAYS, Definition, members

DOUBLE = ir.DoubleType()
VOID = ir.VoidType()
NULL = ir.Constant(POINTER, None)
RESULTS = {int: LONG, float: DOUBLE, None: VOID}

# The functions that it calls, which are all in Python's stable ABI, and their results.
PYTHON_API = {
    "Py_BuildValue": POINTER,
    "Py_DecRef": VOID,
    "PyErr_Occurred": POINTER,
    "PyErr_SetString": VOID,
    "PyEval_RestoreThread": VOID,
    "PyEval_SaveThread": POINTER,
    "PyFloat_AsDouble": DOUBLE,
    "PyFloat_FromDouble": POINTER,
    "PyLong_AsUnsignedLongLongMask": LONG,
    "PyLong_FromLongLong": POINTER,
    "PyNumber_Long": POINTER,
    "PyTuple_GetItem": POINTER,
    "PyTuple_Size": LONG,
    "PyType_IsSubtype": INT,
}

# Every object begins with a head, whose last field is the object's type.
HEAD_BYTES = object.__basicsize__
TYPE_OFFSET = HEAD_BYTES - ctypes.sizeof(ctypes.c_void_p)
C_CONTIGUOUS = 1
SWAPPED = ord(">" if sys.byteorder == "little" else "<")


class _ArrayObject(ctypes.Structure):
    """The start of `PyArrayObject`, which is a part of NumPy's ABI."""

    _fields_ = (
        ("head", ctypes.c_byte * HEAD_BYTES),
        ("data", ctypes.c_void_p),
        ("nd", ctypes.c_int),
        ("dimensions", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("base", ctypes.c_void_p),
        ("descr", ctypes.c_void_p),
        ("flags", ctypes.c_int),
    )


class _DtypeObject(ctypes.Structure):
    """The start of `PyArray_Descr` in NumPy 2."""

    _fields_ = (
        ("head", ctypes.c_byte * HEAD_BYTES),
        ("typeobj", ctypes.c_void_p),
        ("kind", ctypes.c_char),
        ("type", ctypes.c_char),
        ("byteorder", ctypes.c_char),
        ("type_num", ctypes.c_int),
        ("flags", ctypes.c_uint64),
        ("elsize", ctypes.c_ssize_t),
    )


def entry_code(kernel: Definition, name: str, c_function: str) -> str:
    """LLVM's assembly for `PyObject *name(PyObject *classes, PyObject *arguments)`.

    `classes` is `(np.ndarray, TypeError)`. numba gives the symbol PyExc_TypeError another meaning.
    """
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(POINTER, [POINTER, POINTER]), name)
    classes, arguments = function.args
    builder = _EntryBuilder(function, kernel.function.__name__, classes)
    c_arguments = list(builder.unpack_tuple(arguments, kernel.parameters))

    thread = builder.python("PyEval_SaveThread")
    result = builder.call_by_name(c_function, RESULTS[kernel.returns], *c_arguments)
    builder.python("PyEval_RestoreThread", thread)

    if kernel.returns is int:
        builder.ret(builder.python("PyLong_FromLongLong", result))
    elif kernel.returns is float:
        builder.ret(builder.python("PyFloat_FromDouble", result))
    else:
        # An empty format makes None.
        builder.ret(builder.python("Py_BuildValue", builder.string("")))
    return str(module)


class _EntryBuilder(ir.IRBuilder):  # type: ignore[misc]
    def __init__(self, function: Any, kernel_name: str, classes: Any) -> None:
        super().__init__(function.append_basic_block())
        self._kernel_name = kernel_name
        self._ndarray_type = self.python("PyTuple_GetItem", classes, LONG(0))
        self._type_error = self.python("PyTuple_GetItem", classes, LONG(1))

    def unpack_tuple(self, value: Any, hints: list[Any]) -> Iterator[Any]:
        """Emits the code that reads each member, and yields the C function's arguments."""
        size = self.python("PyTuple_Size", value)
        self._require(self._equals(size, len(hints)), f"{len(hints)} values in a group")
        for place, hint in enumerate(hints):
            member = self.python("PyTuple_GetItem", value, LONG(place))
            if hint is int:
                yield self._unpack_int(member)
            elif hint is float:
                yield self._unpack_float(member)
            elif hint in ARRAYS:
                yield from self._unpack_array(member, ARRAYS[hint])
            else:
                yield from self.unpack_tuple(member, members(hint))

    def python(self, name: str, *arguments: Any) -> Any:
        return self.call_by_name(name, PYTHON_API[name], *arguments)

    def call_by_name(self, name: str, result: Any, *arguments: Any) -> Any:
        types = [argument.type for argument in arguments]
        signature = ir.FunctionType(result, types, var_arg=name == "Py_BuildValue")
        return self.call(cgutils.get_or_insert_function(self.module, signature, name), arguments)

    def string(self, text: str) -> Any:
        content = cgutils.make_bytearray(text.encode() + b"\0")
        constant = cgutils.global_constant(self.module, "string", content)
        constant.type = POINTER
        return constant

    def _unpack_int(self, value: Any) -> Any:
        """As `int()` converts it. One of more than 64 bits wraps."""
        number = self.python("PyNumber_Long", value)
        self._require(self.icmp_unsigned("!=", number, NULL), "an integer")
        result = self.python("PyLong_AsUnsignedLongLongMask", number)
        self.python("Py_DecRef", number)
        return result

    def _unpack_float(self, value: Any) -> Any:
        result = self.python("PyFloat_AsDouble", value)
        self._require(self.icmp_unsigned("==", self.python("PyErr_Occurred"), NULL), "a number")
        return result

    def _unpack_array(self, value: Any, dtype: np.dtype[Any]) -> tuple[Any, Any]:
        """Its data, and how many elements it has."""
        wanted = f"a contiguous array of {dtype}"
        value_type = self._field(value, TYPE_OFFSET, POINTER)
        with self.if_then(self.icmp_unsigned("!=", value_type, self._ndarray_type), likely=False):
            is_subclass = self.python("PyType_IsSubtype", value_type, self._ndarray_type)
            self._require(self.icmp_unsigned("!=", is_subclass, INT(0)), wanted)

        flags = self._field(value, _ArrayObject.flags.offset, INT)
        descr = self._field(value, _ArrayObject.descr.offset, POINTER)
        kind = self._field(descr, _DtypeObject.kind.offset, BYTE)
        item_size = self._field(descr, _DtypeObject.elsize.offset, LONG)
        byte_order = self._field(descr, _DtypeObject.byteorder.offset, BYTE)
        fits = self._equals(self.and_(flags, INT(C_CONTIGUOUS)), C_CONTIGUOUS)
        fits = self.and_(fits, self._equals(kind, ord(dtype.kind)))
        fits = self.and_(fits, self._equals(item_size, dtype.itemsize))
        fits = self.and_(fits, self.not_(self._equals(byte_order, SWAPPED)))
        self._require(fits, wanted)

        data = self._field(value, _ArrayObject.data.offset, POINTER)
        return data, self.call(self._size_function(), [value])

    def _size_function(self) -> Any:
        """A function that multiplies the dimensions of an array."""
        signature = ir.FunctionType(LONG, [POINTER])
        function = cgutils.get_or_insert_function(self.module, signature, "array_size")
        if not function.is_declaration:
            return function
        # A copy for each array would only take longer to compile.
        function.attributes.add("noinline")
        function.attributes.add("optsize")
        (array,) = function.args
        with self.goto_block(function.append_basic_block()):
            axes = self._field(array, _ArrayObject.nd.offset, INT)
            shape = self._field(array, _ArrayObject.dimensions.offset, POINTER)
            size = self.alloca(LONG)
            self.store(LONG(1), size)
            with cgutils.for_range(self, axes) as loop:
                length = self.load(self.gep(shape, [loop.index], source_etype=LONG), typ=LONG)
                self.store(self.mul(self.load(size), length), size)
            self.ret(self.load(size))
        return function

    def _field(self, value: Any, offset: int, field_type: Any) -> Any:
        return self.load(self.gep(value, [LONG(offset)], source_etype=BYTE), typ=field_type)

    def _equals(self, value: Any, number: int) -> Any:
        return self.icmp_signed("==", value, value.type(number))

    def _require(self, condition: Any, wanted: str) -> None:
        """Raises a TypeError unless the condition holds."""
        with self.if_then(self.not_(condition), likely=False):
            message = self.string(f"{self._kernel_name} needs {wanted}")
            self.python("PyErr_SetString", self._type_error, message)
            self.ret(NULL)
