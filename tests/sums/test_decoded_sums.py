"""Adding runs straight into decoded rows gives what packing their sum and decoding it does."""

from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ri_stream.errors import StoreError
from ri_stream.sums import addition
from tests.strategies import as_table
from tests.sums.test_rows import block_of, tables

WIDTH = 2**20


@settings(max_examples=15)
@given(
    st.lists(tables(st.integers(-2, 2) | st.integers(-(2**55), 2**55)), max_size=5),
    st.integers(1, 3),
    st.sampled_from([{"DECODED_ROWS": 2}, {"DECODED_CELLS": 2}, {"DECODED_ROWS": 100}]),
)
def test_it_equals_the_packed_sum_in_parts_of_any_size(many, min_count, limits):
    runs = [[block.part(at, at + 1) for at in range(len(block))] for block in map(block_of, many)]
    packed = list(addition.add_runs(runs, WIDTH))
    with mock.patch.multiple(addition, **limits):
        parts = list(addition.add_and_decode(runs, WIDTH, min_count))
    assert as_table(rows for rows, _ in parts) == as_table(
        each.decode(min_count) for each in packed
    )
    assert sum(tokens for _, tokens in parts) == sum(int(each.counts.sum()) for each in packed)


@pytest.mark.parametrize("row", [(2**62, {}), (1, {3: 2**62}), (1, {3: -(2**62) - 1})])
def test_a_sum_past_64_bits_is_refused(row):
    block = block_of({"a": row})
    with pytest.raises(StoreError, match="64 bits"):
        list(addition.add_and_decode([[block], [block]], 8, 1))
