"""Does `trending` find planted bursts and new words? Run as `python -m benchmarks.trending DATA`.

The corpus is spread over 90 days. In the last 7, 20 known words become five times as frequent, 20
new words appear 30 times each, and one message is repeated 1,000 times. In the order of its
articles, the corpus has bursts of its own, which compete.
"""

import argparse
import gzip
import random
import string
import tempfile
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

from ri_stream import Index, trending
from ri_stream.text.tokens import Tokenizer

DAYS = 90
SPAN = 7
PLANTED = 20
TOP = 50
COUNTS = range(200, 1001)  # of the known words, in the whole corpus
FACTOR = 5
NEW_COUNT = 30
REPEATS = 1000
MESSAGE = (
    "congratulations winner click here now to claim your exclusive free voucher before midnight"
)


def trial(texts, draw, path):
    counts = Counter(word for text in texts for word in text.split())
    known = sorted(word for word, count in counts.items() if count in COUNTS and word.isalpha())
    bursts = {w: (FACTOR - 1) * counts[w] * SPAN // DAYS for w in draw.sample(known, PLANTED)}
    new = {"".join(draw.choices(string.ascii_lowercase, k=9)): NEW_COUNT for _ in range(PLANTED)}
    days = [date(2024, 1, 1) + timedelta(at * DAYS // len(texts)) for at in range(len(texts))]
    since = days[-1] - timedelta(SPAN - 1)
    texts = list(texts)
    for word, times in (bursts | new).items():
        for at in draw.sample(range(days.index(since), len(texts)), times):
            words = texts[at].split()
            words.insert(draw.randrange(len(words) + 1), word)
            texts[at] = " ".join(words)
    index = Index(path, period="day")
    index.add(texts + [MESSAGE] * REPEATS, times=days + [since] * REPEATS)
    listed = {trend.word for trend in trending(index, since, n=TOP)}
    return [len(listed & set(words)) for words in (bursts, new, MESSAGE.split())] + [len(listed)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with gzip.open(given.data / "corpus" / "wiki-10m.txt.gz") as file:
        texts = [text.decode() for text in Tokenizer().scan(file.readlines()).joined()]
    draw = random.Random(given.seed)
    print(f"| Order | Bursts | New words | Words of the message | Listed, of {TOP} |")
    print("|---" * 5 + "|")
    for title, order in {"Shuffled": draw.sample(texts, len(texts)), "By article": texts}.items():
        with tempfile.TemporaryDirectory() as work:
            found = trial(order, draw, Path(work) / "index")
        print(f"| {title} | {' | '.join(map(str, found))} |", flush=True)


if __name__ == "__main__":
    main()
