"""Small spaces and texts, in which words and columns collide often."""

from hypothesis import strategies as st

from ri_stream.sums.settings import Settings

PRESETS = ["wide", "samples", "window"]
WORDS = [
    "a",
    "b",
    "cat",
    "Cat's",
    "dog",
    "é",
    "漢",
    "extraordinarily",
    "extraordinary",
    "!",
    "x" * 65,
]
TEXTS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=14).map(" ".join)

_common = {"seed": st.sampled_from([0, 7, 2**63 - 2]), "truncate": st.sampled_from([0, 8])}
_windows = {
    "window": st.integers(1, 6),
    "directed": st.integers(0, 6),
    "weighting": st.sampled_from(["flat", "linear", "harmonic"]),
}
_widths = st.sampled_from([8, 100, 1_800, 70_000])
SETTINGS = st.one_of(
    st.sampled_from(PRESETS).map(Settings.of),
    st.builds(
        Settings.of,
        st.just("wide"),
        dimensions=_widths,
        nonzeros=st.sampled_from([1, 3, 8]),
        **_common,
        **_windows,
    ),
    st.builds(
        Settings.of,
        st.just("window"),
        dimensions=_widths,
        nonzeros=st.sampled_from([2, 8]),
        **_common,
        **_windows,
    ),
    st.builds(
        Settings.of,
        st.just("samples"),
        dimensions=_widths,
        nonzeros=st.sampled_from([4, 8]),
        **_common,
    ),
)


def as_table(many_rows):
    """The shape of `reference.rows`."""
    table = {}
    for rows in many_rows:
        for at, word in enumerate(rows.words):
            cells = slice(*rows.starts[at : at + 2])
            assert word not in table
            values = dict(
                zip(rows.columns[cells].tolist(), rows.values[cells].tolist(), strict=True)
            )
            table[word] = int(rows.counts[at]), values
    assert list(table) == sorted(table)
    return table
