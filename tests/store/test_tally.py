import itertools
import random

import pytest

from ri_stream.store.lsm import rollups
from ri_stream.store.writer import Writer
from tests.store.helpers import day, samples

WORDS = [
    "".join(letters) for size in (1, 2, 3) for letters in itertools.product("abé", repeat=size)
]


@pytest.mark.parametrize("per_sample", [False, True])
def test_tally_agrees_with_the_vocabulary(tmp_path, monkeypatch, per_sample):
    monkeypatch.setattr(rollups, "ROLLUP_PERIODS", 2)
    monkeypatch.setattr(rollups, "MIN_PERIODS", 4)
    draw = random.Random(0)
    with Writer(tmp_path, {"period": "day", "phrases": ["a b"]}) as writer:
        for number in [*range(10), 3, 10]:
            texts = [" ".join(["a b", *draw.choices(WORDS, k=6)]) for _ in range(3)]
            writer.commit([samples(*texts, time=day(number))])
            if number == 9:  # the rest stays in the journal
                writer.fold()
        with writer.store.read() as state:
            for first, end in itertools.combinations(range(12), 2):
                span = state.span(day(first), day(end))
                words = sorted(draw.sample(WORDS, draw.randrange(len(WORDS))), key=str.encode)
                blocks = span.vocabulary(per_sample=per_sample)
                plain = {word: count for each in blocks for word, count in zip(*each, strict=True)}
                counts, total = span.tally(words, per_sample)
                assert counts.tolist() == [plain.get(word, 0) for word in words]
                assert total == sum(plain.values())
