"""Texts a second on one core, in the library and over HTTP. The texts are not in the index."""

import contextlib
import functools
import json
import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx

import ri_stream
from benchmarks.text_vectors import models, sets
from benchmarks.text_vectors.models import MINILM, Encode, snapshot_of, snapshot_of_lines
from ri_stream.langchain import Embeddings
from ri_stream.sklearn import TextVectorizer

SECONDS = 0.5
# A teacher's table is as fast whatever it learnt from, so a part of the texts will do.
TAUGHT_DOCUMENTS = 5_000


def measure(data: Path, names: list[str], work: Path) -> None:
    split = sets.load(data, names[0])
    own = snapshot_of(work / "own", split.known)
    taught = snapshot_of(work / "taught", split.known[:TAUGHT_DOCUMENTS], MINILM)
    without_ids = snapshot_of_lines(work / "lines", split.known)
    accented = snapshot_of(work / "accented", _with_accents(split.known))
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    loads = {
        f"{split.name}, 3,000 at once": (split.tested, 3_000),
        "32 at once": (split.tested[:640], 32),
        "One at a time": (split.tested[:200], 1),
        "News of another domain": (sets.load(data, "news").tested[:64], 64),
    }
    model2vec = {
        "model2vec": models.model2vec(),
        "model2vec, at one byte a cell": models.model2vec("int8"),
    }
    encoders = {
        "ri-stream": own.text_vectors,
        "ri-stream with a teacher": taught.text_vectors,
        "ri-stream, without ids": without_ids.text_vectors,
        **model2vec,
        "View.encode": ri_stream.View.of(own).encode,
        "scikit-learn": TextVectorizer(own.path).transform,
        "LangChain": Embeddings(own.path).embed_documents,
        "TF-IDF": models.tf_idf(split.known),
        "WordLlama": models.wordllama(),
        "MiniLM": models.minilm(),
    }
    _print_rates(encoders, loads)
    _print_rates(
        {"ri-stream, with accents": accented.text_vectors, **model2vec},
        {name: (_with_accents(texts), at_once) for name, (texts, at_once) in loads.items()},
    )

    logging.disable(logging.INFO)  # WordLlama has turned on a line for each request
    print("| Over HTTP, with the client on the same core | Texts a request | Texts a second |")
    print("|---|---|---|")
    with _served(work / "taught") as client:
        for name, (path, body, sizes) in REQUESTS.items():
            for size in sizes:
                post = functools.partial(_post, client, path, body)
                rate = _rate(post, split.tested[: min(50 * size, 2048)], size)
                print(f"| {name} | {size:,} | {rate:,.0f} |", flush=True)


REQUESTS = {
    "/v1/embeddings, base64": (
        "/v1/embeddings",
        lambda texts: {"input": texts, "encoding_format": "base64"},
        (1, 256, 2048),
    ),
    "/v1/embeddings, float": ("/v1/embeddings", lambda texts: {"input": texts}, (256,)),
    "/v1/embed": ("/v1/embed", lambda texts: {"texts": texts}, (1, 256)),
}


def _with_accents(texts: list[str]) -> list[str]:
    """Text beyond ASCII. model2vec's tokenizer removes accents, and so gets the same tokens."""
    return [text.replace("e", "é") for text in texts]


def _print_rates(encoders: dict[str, Encode], loads: dict[str, tuple[list[str], int]]) -> None:
    print(f"| | {' | '.join(loads)} |\n{'|---' * (len(loads) + 1)}|")
    for name, encode in encoders.items():
        rates = [f"{_rate(encode, *load):,.0f}" for load in loads.values()]
        print(f"| {name} | {' | '.join(rates)} |", flush=True)
    print()


def _post(client: httpx.Client, path: str, body: Callable, texts: list[str]) -> None:
    client.post(path, content=json.dumps(body(texts))).raise_for_status()


def _rate(encode: Encode, texts: list[str], at_once: int) -> float:
    """The best of several rounds, after one call that loads what is needed."""
    batches = [texts[start : start + at_once] for start in range(0, len(texts), at_once)]
    encode(batches[0][:10])
    seconds = []
    while len(seconds) < 2 or sum(seconds) < SECONDS:
        started = time.perf_counter()
        for batch in batches:
            encode(batch)
        seconds.append(time.perf_counter() - started)
    return len(texts) / min(seconds)


@contextlib.contextmanager
def _served(index: Path) -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = "{}:{}".format(*probe.getsockname())
    command = [sys.executable, "-m", "ri_stream", "serve", index, "--listen", address]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            with httpx.Client(base_url=f"http://{address}", timeout=60, trust_env=False) as client:
                while server.poll() is None:
                    with contextlib.suppress(httpx.ConnectError):
                        client.get("/v1/models")
                        break
                    time.sleep(0.2)
                yield client
        finally:
            server.terminate()
