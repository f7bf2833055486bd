import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ri_stream.native.arrays import F32, I8, I16, I32, I64, U8
from ri_stream.native.kernel import kernel
from ri_stream.native.ops import (
    LANES,
    LINE_BYTES,
    LINES_AHEAD,
    SEGMENT_BYTES,
    bytes_between,
    copy_bytes,
    fill_lanes,
    folded_product,
    get,
    load64,
    load_lanes,
    multiply_add,
    popcount,
    prefetch,
    put,
    shift_right,
    store64,
    store_lanes,
    sum_lanes,
    sum_lines,
    sum_segments,
    trailing_zeros,
)


@kernel
def every_op(value: int, data: U8, out: I64) -> None:
    prefetch(data, 1 << 40)
    store64(data, 3, value)
    copy_bytes(data, 5, data, 3, 8)
    put(out, 0, load64(data, 4))
    put(out, 1, get(data, 12))
    put(out, 2, shift_right(value, 7))
    put(out, 3, trailing_zeros(value))
    put(out, 4, popcount(value))
    put(out, 5, bytes_between(data, 1, value & 127, value & 255))
    put(out, 6, folded_product(value, value >> 9))


@given(st.integers(-(2**63), 2**63 - 1))
def test_each_instruction_does_what_its_plain_body_says(value):
    fast, slow = np.zeros((2, 7), np.int64)
    every_op(value, np.arange(65, dtype=np.uint8) * 5, fast)
    every_op.function(value, np.arange(65, dtype=np.uint8) * 5, slow)
    assert fast.tolist() == slow.tolist()


@kernel
def every_op_on_lanes(cells: F32, floats: F32) -> float:
    total = multiply_add(fill_lanes(0.5), load_lanes(cells, 3), load_lanes(floats, 1))
    store_lanes(floats, 2, total)
    return sum_lanes(total)


def test_each_instruction_on_lanes_does_what_its_plain_body_says():
    cells, floats = np.random.default_rng(0).integers(-128, 128, (2, LANES + 3)).astype("f4")
    fast, slow = np.array([floats, floats])
    assert every_op_on_lanes(cells, fast) == every_op_on_lanes.function(cells, slow)
    assert fast.tolist() == slow.tolist()


@kernel
def some_lines(data: U8, offsets: I32, weights: I16, end: int, out: I32) -> None:
    sum_lines(data, offsets, weights, 1, end, out)


@pytest.mark.parametrize("end", [1, 3, 101])
def test_the_sum_of_lines_is_what_its_plain_body_says(end):
    random = np.random.default_rng(end)
    data = random.integers(0, 256, 1000, np.uint8)
    offsets = random.integers(0, len(data) - LINE_BYTES, end + LINES_AHEAD, np.int32)
    weights = random.integers(-(2**15), 2**15, end, np.int16)
    fast, slow = np.ones((2, LINE_BYTES), np.int32)
    some_lines(data, offsets, weights, end, fast)
    some_lines.function(data, offsets, weights, end, slow)
    assert fast.tolist() == slow.tolist()


@kernel
def some_segments(table: I8, rows: I32, weights: F32, out: F32) -> None:
    sum_segments(table, 200, rows, weights, np.float32(1000), out)


@pytest.mark.parametrize("count", [0, 1, 31])
def test_the_sum_of_segments_is_what_its_plain_body_says(count):
    random = np.random.default_rng(count)
    table = random.integers(-128, 128, 10 * 200, np.int8)
    rows = random.integers(0, 10, count + 1, np.int32)
    weights = random.random(count, np.float32)
    fast, slow = np.ones((2, SEGMENT_BYTES), np.float32)
    some_segments(table, rows, weights, fast)
    some_segments.function(table, rows, weights, slow)
    assert fast.tolist() == slow.tolist()


class Span(NamedTuple):
    start: int
    end: int


class Window(NamedTuple):
    data: I64
    span: Span
    scale: float


@kernel
def scaled_sum(window: Window, extra: int) -> float:
    total = extra
    for at in range(window.span.start, window.span.end):
        total += get(window.data, at)
    return total * window.scale


def test_parameters_can_be_grouped_in_named_tuples():
    assert scaled_sum(Window(np.arange(10), Span(2, 5), 0.5), 1) == 5.0


@pytest.mark.parametrize(
    "data",
    [
        np.zeros(4, np.int32),
        np.zeros(4, np.uint64),
        np.zeros(4, np.float64),
        np.zeros(4, np.dtype(np.int64).newbyteorder()),
        np.zeros(8, np.int64)[::2],
        np.zeros((2, 2), np.int64).T,
        [0, 0],
        None,
    ],
)
def test_an_array_of_another_layout_is_refused(data):
    with pytest.raises(TypeError, match="scaled_sum needs a contiguous array of int64"):
        scaled_sum(Window(data, Span(0, 1), 1.0), 0)


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ([(np.arange(2), (0, 1), 1.0)], "2 values"),
        ([(np.arange(2), 0, 1.0), 0], "2 values"),
        ([(np.arange(2), (0, None), 1.0), 0], "an integer"),
        ([(np.arange(2), (0, 1), None), 0], "a number"),
    ],
)
def test_other_wrong_arguments_are_refused(arguments, wanted):
    with pytest.raises(TypeError, match=wanted):
        scaled_sum(*arguments)


@kernel
def size_plus(data: I64, extra: int) -> int:
    return len(data) + extra


def test_arguments_are_taken_as_numpy_gives_them_and_are_not_kept(tmp_path):
    mapped = np.memmap(tmp_path / "file", np.longlong, "w+", shape=(2, 3, 4))
    assert size_plus(mapped, np.int8(-1)) == 23
    assert size_plus(np.empty((0, 5), np.int64), np.True_) == 0 + 1
    wrapping = 2**64 - 1
    references = sys.getrefcount(mapped), sys.getrefcount(wrapping)
    assert size_plus(mapped, wrapping) == 23
    assert (sys.getrefcount(mapped), sys.getrefcount(wrapping)) == references


PROGRAM = """
import sys, types
import numpy as np
from ri_stream.native.kernel import inline, kernel
FACTOR = int(sys.argv[1])
TUPLE, ARRAY, MODULE = (0, FACTOR), np.array([FACTOR]), types.ModuleType("constants")
MODULE.VALUE = FACTOR
@inline
def scaled(value): return value * {}
@kernel
def answer(value: int) -> int: return scaled(value)
print(answer(7), "numba" in sys.modules)
"""


def run(cache, factor, constant="FACTOR", **variables):
    environment = {**os.environ, "RI_STREAM_CACHE_DIR": str(cache), **variables}
    command = [sys.executable, "-c", PROGRAM.format(constant), str(factor)]
    return subprocess.check_output(command, env=environment, text=True).split()


@pytest.mark.parametrize("constant", ["TUPLE[1]", "ARRAY[0]", "MODULE.VALUE"])
def test_a_changed_constant_of_any_kind_is_compiled_again(tmp_path, constant):
    assert [run(tmp_path, factor, constant)[0] for factor in (2, 3)] == ["14", "21"]


def test_a_loaded_function_outlives_its_kernel_as_at_shutdown(tmp_path):
    # Python's debugging allocator overwrites what is freed, so a use after that crashes.
    program = (
        PROGRAM.format("FACTOR")
        + """
import gc
entry = answer._entry
del answer
gc.collect()
print(entry.__name__, entry((5,)))
"""
    )
    environment = {**os.environ, "RI_STREAM_CACHE_DIR": str(tmp_path), "PYTHONMALLOC": "debug"}
    output = subprocess.check_output([sys.executable, "-c", program, "2"], env=environment)
    assert output.split()[-2:] == [b"answer", b"10"]


def test_numbas_debugging_variables_do_not_reach_kernels(tmp_path):
    debugging = {"NUMBA_DISABLE_JIT": "1", "NUMBA_BOUNDSCHECK": "1", "NUMBA_DEBUGINFO": "1"}
    assert run(tmp_path, 2, "ARRAY[value - 7]", **debugging) == ["14", "True"]


def test_the_cache_spares_numba_and_never_serves_stale_or_damaged_code(tmp_path):
    assert run(tmp_path, 2) == ["14", "True"]
    assert run(tmp_path, 2) == ["14", "False"]
    (cached,) = tmp_path.iterdir()
    cached.write_bytes(cached.read_bytes()[:-9])
    assert run(tmp_path, 2) == ["14", "True"]
    assert run(tmp_path, 3) == ["21", "True"]


def test_kernels_work_where_the_cache_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file" / "cache", 2) == ["14", "True"]
