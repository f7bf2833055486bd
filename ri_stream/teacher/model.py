"""Encodes texts with a sentence model."""

import functools
import hashlib
import itertools
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ri_stream.parallel import ordered_map
from ri_stream.teacher.config import read_config
from ri_stream.teacher.extra import TeacherError, import_extra
from ri_stream.teacher.files import TOKENIZER, find_model

Vectors = NDArray[np.float32]

# A batch of this size keeps a core busy, and its activations take little memory.
BATCH_TOKENS = 512
# The output of a model that was exported together with its pooling.
POOLED_OUTPUT = "sentence_embedding"
ONLY_FATAL_LOGS = 4


class WordPiece(NamedTuple):
    text: str
    starts_word: bool
    id: int


class Teacher:
    """The model that `name` names: a folder, or a model on the Hugging Face hub."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._files = find_model(name)
        self.config = read_config(self._files)

    @functools.cached_property
    def fingerprint(self) -> str:
        """Equal for two teachers that give the same vectors, whatever their names."""
        digest = hashlib.sha256(repr(self.config).encode())
        weights = sorted(self._files.onnx.parent.glob(f"{self._files.onnx.name}*"))
        for path in (*weights, self._files.folder / TOKENIZER):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]

    def encode(self, texts: Sequence[str]) -> Vectors:
        """A unit vector for each of one or more texts. What is past the model's limit is cut."""
        return self.encode_ids([self.token_ids(text) for text in texts])

    def token_ids(self, text: str) -> list[int]:
        """What the model is given for a text, with its prompt and its special tokens."""
        prompted = self.config.prompt + text
        if self.config.lowercase:
            prompted = prompted.lower()
        ids: list[int] = self._tokenizer.encode(prompted).ids
        return ids

    def encode_ids(
        self, token_ids: Sequence[list[int]], report: Callable[[int, int], None] | None = None
    ) -> Vectors:
        """`report` is told how many tokens are done, and how many there are."""
        lengths = [len(ids) for ids in token_ids]
        batches = list(_batches(lengths))
        inputs = (np.array([token_ids[at] for at in batch], np.int64) for batch in batches)
        outputs = ordered_map(functools.partial(self._run, self._session), inputs)
        vectors = np.empty((0, 0), np.float32)
        total = sum(lengths)
        done = 0
        for batch, pooled in zip(batches, outputs, strict=True):
            if not done:
                vectors = np.empty((len(token_ids), pooled.shape[1]), np.float32)
            vectors[batch] = pooled
            done += len(batch) * lengths[batch[0]]
            if report is not None:
                report(done, total)
        if not np.isfinite(vectors).all():
            raise TeacherError(f"The teacher {self.name} gives NaN.", "Choose another model")
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors

    def word_pieces(self) -> list[WordPiece]:
        """The tokens that can be part of a word in lower case, in the order of their ids."""
        # Tokenizers mark the start of a word in different ways, but all decode it to a space.
        before = self._tokenizer.encode("a", add_special_tokens=False).ids
        skipped = len(self._tokenizer.decode(before))
        ids = range(self._tokenizer.get_vocab_size())
        pieces = []
        for piece_id in ids:
            decoded = self._tokenizer.decode([*before, piece_id])[skipped:]
            text = decoded.removeprefix(" ")
            if text and text == text.lower() and all(map(_is_word_character, text)):
                pieces.append(WordPiece(text, decoded != text, piece_id))
        return pieces

    def alone(self, piece_ids: Sequence[int]) -> list[list[int]]:
        """What the model is given for each piece, as a text of its own.

        They have no prompt, which would be most of the work and add only what they all share.
        """
        example = self._tokenizer.encode("a")
        ordinary = [
            at for at, is_special in enumerate(example.special_tokens_mask) if not is_special
        ]
        opening = example.ids[: ordinary[0]]
        closing = example.ids[ordinary[-1] + 1 :]
        return [[*opening, piece_id, *closing] for piece_id in piece_ids]

    @functools.cached_property
    def _tokenizer(self) -> Any:
        tokenizers = import_extra("tokenizers")
        try:
            tokenizer = tokenizers.Tokenizer.from_file(str(self._files.folder / TOKENIZER))
        except Exception as error:  # It raises nothing more specific.
            raise self._broken(TOKENIZER, error) from None
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.config.max_tokens)
        return tokenizer

    @functools.cached_property
    def _session(self) -> Any:
        runtime = import_extra("onnxruntime")
        options = runtime.SessionOptions()
        # Each core runs a batch of its own, which is faster than sharing out one batch.
        options.intra_op_num_threads = 1
        options.log_severity_level = ONLY_FATAL_LOGS
        try:
            return runtime.InferenceSession(self._files.onnx, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors have no base class of their own.
            raise self._broken(self._files.onnx.name, error) from None

    def _run(self, session: Any, ids: NDArray[np.int64]) -> Vectors:
        known_inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.tile(np.arange(ids.shape[1]), (len(ids), 1)),
        }
        wanted = [each.name for each in session.get_inputs()]
        feed = {name: value for name, value in known_inputs.items() if name in wanted}
        outputs = [each.name for each in session.get_outputs()]
        output = POOLED_OUTPUT if POOLED_OUTPUT in outputs else outputs[0]
        try:
            result: Vectors = session.run([output], feed)[0]
        except Exception as error:
            raise self._broken(self._files.onnx.name, error) from None
        if output == POOLED_OUTPUT:
            return result
        if result.ndim != 3:
            raise TeacherError(
                f"The teacher {self.name} gives {output}, and no vectors of tokens or texts.",
                "Choose a model for sentence similarity",
            )
        return self._pooled(result)

    def _pooled(self, states: Vectors) -> Vectors:
        """`states` has a vector for each token of each text."""
        if self.config.other_modules:
            raise TeacherError(
                f"The teacher {self.name} has a {self.config.other_modules[0]} module, which its"
                " ONNX file lacks.",
                "Export it with `optimum-cli export onnx --library sentence_transformers`",
            )
        # A word piece alone has no prompt before it.
        skipped = self._unpooled_tokens if states.shape[1] > self._unpooled_tokens + 1 else 0
        parts = [_pool(mode, states, skipped) for mode in self.config.pooling]
        return np.concatenate(parts, axis=1)

    @functools.cached_property
    def _unpooled_tokens(self) -> int:
        """How many tokens at a text's start the pooling leaves out."""
        if self.config.pools_prompt or not self.config.prompt:
            return 0
        prompt = self._tokenizer.encode(self.config.prompt)
        closing_tokens = int(prompt.special_tokens_mask[-1])
        return len(prompt.ids) - closing_tokens

    def _broken(self, file: str, error: Exception) -> TeacherError:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        return TeacherError(
            f"Cannot use {file} of the teacher {self.name}: {reason}.",
            "Download the model again, choose another one",
        )


def _is_word_character(character: str) -> bool:
    """A letter, a number, or a mark such as a vowel sign."""
    return unicodedata.category(character)[0] in "LNM"


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """The texts of a batch have one length, so none is padded."""
    by_length = sorted(range(len(lengths)), key=lengths.__getitem__)
    for length, group in itertools.groupby(by_length, lengths.__getitem__):
        members = list(group)
        size = max(BATCH_TOKENS // max(length, 1), 1)
        for start in range(0, len(members), size):
            yield members[start : start + size]


def _pool(mode: str, states: Vectors, skipped: int) -> Vectors:
    kept = states[:, skipped:]
    pooled: Vectors
    if mode == "cls":
        pooled = kept[:, 0]
    elif mode == "lasttoken":
        pooled = kept[:, -1]
    elif mode == "max":
        pooled = kept.max(axis=1)
    elif mode == "mean":
        pooled = kept.mean(axis=1)
    elif mode == "mean_sqrt_len_tokens":
        pooled = kept.sum(axis=1) / np.sqrt(kept.shape[1])
    else:
        positions = np.arange(skipped, states.shape[1]) + 1
        pooled = np.average(kept, axis=1, weights=positions)
    return pooled
