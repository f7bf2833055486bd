"""The encoders that are compared. Each takes a list of texts, and gives a row for each."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

import ri_stream
from ri_stream.teacher.files import TOKENIZER, find_model
from ri_stream.teacher.model import Teacher

MINILM = "Xenova/all-MiniLM-L6-v2"

Encode = Callable[[list[str]], np.ndarray]


def snapshot_of(path: Path, texts: list[str], teacher: str | None = None) -> ri_stream.Snapshot:
    index = ri_stream.Index(path)
    index.put(enumerate(texts))
    return index.snapshot(teacher=teacher)


def snapshot_of_lines(path: Path, texts: list[str]) -> ri_stream.Snapshot:
    index = ri_stream.Index(path)
    index.add(texts)
    return index.snapshot()


def tf_idf(texts: list[str]) -> Encode:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(sublinear_tf=True, dtype=np.float32).fit(texts).transform


@functools.cache
def minilm() -> Encode:
    """On onnxruntime with 8-bit weights and no padding, which is its fastest way on a CPU."""
    return Teacher(MINILM).encode


@functools.cache
def wordllama() -> Encode:
    import wordllama

    folder = Path(wordllama.__file__).parent  # its wheel holds its weights
    model = wordllama.WordLlama.load(cache_dir=folder, disable_download=True)
    return functools.partial(model.embed, norm=True)


@functools.cache
def model2vec(cell_type: str = "float32") -> Encode:
    """For timing only. The table is random, with the tokenizer and the shape of potion-base-8M."""
    from model2vec import StaticModel
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(find_model(MINILM).folder / TOKENIZER))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    shape = tokenizer.get_vocab_size(), 256
    table = np.random.default_rng(0).standard_normal(shape, np.float32)
    table = (table * 20).astype(cell_type)
    encode: Encode = StaticModel(table, tokenizer, normalize=True).encode
    return encode
