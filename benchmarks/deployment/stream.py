"""The records of the topic, and the documents that an index should hold after them."""

import heapq
import itertools
import json
import random
from typing import NamedTuple

from xopen import xopen

from benchmarks.dated_stream import FIRST, MORE, START
from ri_stream.store.periods import HOUR, period_start
from ri_stream.store.timeline import LATEST_SAMPLES
from tests.stories.messages import WORDS

RETENTION_HOURS = 90
COUNTRIES = ("de", "fr", "it")
SHUFFLED_TEXTS = 20_000
# Of the records, this share replaces an earlier document, and as many delete one.
EDIT_SHARE = 0.05
# They choose among these, counted back from the newest. So the index's time never goes back.
EDITED_AGES = range(100, 2000)
BURST_DOCUMENTS = 20


class Document(NamedTuple):
    time: int
    text: str
    country: str


class Stream:
    """Wikipedia in random order, with edits, deletions, and bursts that deserve an alert.

    Its time goes by its words, so that the history fills the retention, and old hours then expire.
    """

    def __init__(self, data, load, seed):
        self.documents = {}  # by id, with those that have expired
        self.bursts = []  # the names of those that are complete. Their ids are NAME/NUMBER
        self.records = 0
        self.words = 0
        self._load = load
        self._random = random.Random(seed)
        self._texts = self._shuffled(_pieces(data, load.document_words))
        self._times = []  # of the ordinary documents, whose ids are their numbers
        self._changes = self._all_changes()

    @property
    def now(self):
        return START + self.words * RETENTION_HOURS * HOUR // self._load.history_words

    @property
    def cutoff(self):
        latest = heapq.nlargest(LATEST_SAMPLES, (each.time for each in self.documents.values()))
        return period_start("hour", latest[-1] - RETENTION_HOURS * HOUR)

    def records_until(self, words):
        """The next keys and values, until the stream has had so many words."""
        while self.words < words:
            name, document = next(self._changes)
            self.records += 1
            if document is None:
                self.documents.pop(name, None)
                yield name.encode(), None
            else:
                self.documents[name] = document
                self.words += len(document.text.split())
                yield name.encode(), json.dumps(document._asdict()).encode()

    def _all_changes(self):
        burst_at = self._load.history_words
        while True:
            yield self._ordinary_change()
            if self.words > burst_at:
                burst_at += self._load.words_between_bursts
                yield from self._burst()

    def _ordinary_change(self):
        choose = self._random
        number = len(self._times) - choose.choice(EDITED_AGES)
        chance = choose.random()
        if number >= 0 and chance < EDIT_SHARE:
            return str(number), None
        if number < 0 or chance >= 2 * EDIT_SHARE:
            number = len(self._times)
            self._times.append(self.now)
        text = next(self._texts)
        return str(number), Document(self._times[number], text, choose.choice(COUNTRIES))

    def _burst(self):
        """Each of its documents has three of four new words, among others."""
        choose = self._random
        name = f"burst-{len(self.bursts)}"
        terms = ["".join(choose.sample(WORDS, 2)) for _ in range(4)]
        country = choose.choice(COUNTRIES)
        for number in range(BURST_DOCUMENTS):
            words = choose.sample(terms, 3) + next(self._texts).split()[:6]
            choose.shuffle(words)
            yield f"{name}/{number}", Document(self.now, " ".join(words), country)
            yield self._ordinary_change()
        self.bursts.append(name)

    def _shuffled(self, texts):
        """In their own order, the passages of each article would be a story."""
        pool = list(itertools.islice(texts, SHUFFLED_TEXTS))
        for text in texts:
            place = self._random.randrange(len(pool))
            yield pool[place]
            pool[place] = text


def _pieces(data, size):
    for name in itertools.cycle((FIRST, MORE)):
        with xopen(data / name, encoding="utf-8", threads=0) as file:
            for line in file:
                words = line.split()
                if words:
                    yield " ".join(words[:size])
