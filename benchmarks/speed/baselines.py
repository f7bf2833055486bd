"""What gensim takes on one core, for text that is already tokenised. Each is timed once."""

import functools
from pathlib import Path

from benchmarks import peers
from benchmarks.speed.corpora import Corpora
from benchmarks.speed.measure import timed

EPOCHS = {"cbow": 1, "skipgram": 5}


@functools.cache
def gensim_seconds(method: str, corpora: Corpora, text: Path) -> float:
    epochs = EPOCHS[method]
    seconds = timed(peers.command(method, corpora.tokenised(text), epochs, workers=1, out=None))
    print(f"gensim's {method} on {text.name}, epochs={epochs}: {seconds:.1f} s", flush=True)
    return seconds
