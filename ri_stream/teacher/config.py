"""Reads how a model turns a text into one vector, from the files of sentence-transformers."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import msgspec

from ri_stream.teacher.extra import TeacherError
from ri_stream.teacher.files import MODULES, ModelFiles

log = logging.getLogger(__name__)

Parsed = TypeVar("Parsed")

# Each mode's name, and the flag that older configurations have for it, in the order of joining.
POOLING_FLAGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
DOCUMENT_PROMPTS = ("document", "passage", "corpus")
PLAIN_MODULES = ("Transformer", "Pooling", "Normalize")
# For a model that states no limit of length.
DEFAULT_MAX_TOKENS = 512


@dataclass(frozen=True)
class TeacherConfig:
    pooling: tuple[str, ...]  # the results of several modes are joined
    max_tokens: int
    prompt: str
    pools_prompt: bool
    lowercase: bool
    other_modules: tuple[str, ...]  # such as Dense, which only the ONNX file itself can apply


@dataclass(frozen=True)
class _Module:
    path: str
    type: str

    @property
    def kind(self) -> str:
        return self.type.rpartition(".")[2]


@dataclass(frozen=True)
class _Limits:
    """Three files each have some of these."""

    max_seq_length: int | None = None
    model_max_length: float | None = None
    max_position_embeddings: int | None = None
    do_lower_case: bool = False


@dataclass(frozen=True)
class _Prompts:
    prompts: dict[str, str | None] = field(default_factory=dict)
    default_prompt_name: str | None = None


def read_config(files: ModelFiles) -> TeacherConfig:
    folder = files.sentence_configs
    modules = _read(folder / MODULES, list[_Module]) or []
    pooling = _pooling_config(files, modules)
    sentence = _read(folder / "sentence_bert_config.json", _Limits) or _Limits()
    return TeacherConfig(
        pooling=_pooling_modes(files, pooling),
        max_tokens=sentence.max_seq_length or _transformer_limit(files.folder),
        prompt=_prompt(folder),
        pools_prompt=bool(pooling.get("include_prompt", True)),
        lowercase=sentence.do_lower_case,
        other_modules=tuple(each.kind for each in modules if each.kind not in PLAIN_MODULES),
    )


def _pooling_config(files: ModelFiles, modules: list[_Module]) -> dict[str, object]:
    path = next((module.path for module in modules if module.kind == "Pooling"), "1_Pooling")
    config = _read(files.sentence_configs / path / "config.json", dict[str, object])
    if config is None:
        log.info("The teacher %s does not name its pooling, so the mean is taken.", files.name)
        return {"pooling_mode": "mean"}
    return config


def _pooling_modes(files: ModelFiles, config: dict[str, object]) -> tuple[str, ...]:
    named = config.get("pooling_mode")
    if isinstance(named, str):
        modes = [named]
    elif isinstance(named, list):
        modes = [str(mode) for mode in named]
    else:
        modes = [mode for mode, flag in POOLING_FLAGS.items() if config.get(flag)]
    if not modes or not POOLING_FLAGS.keys() >= set(modes):
        raise TeacherError(
            f"The teacher {files.name} has an unknown pooling: {', '.join(modes) or 'none'}.",
            "Choose another model",
        )
    return tuple(modes)


def _transformer_limit(folder: Path) -> int:
    tokenizer = _read(folder / "tokenizer_config.json", _Limits) or _Limits()
    model = _read(folder / "config.json", _Limits) or _Limits()
    positions = model.max_position_embeddings or DEFAULT_MAX_TOKENS
    # A tokenizer without a limit states a huge one.
    return int(min(tokenizer.model_max_length or positions, positions))


def _prompt(folder: Path) -> str:
    """The model's prompt for documents, or else its default one."""
    config = _read(folder / "config_sentence_transformers.json", _Prompts) or _Prompts()
    for name in (*DOCUMENT_PROMPTS, config.default_prompt_name or ""):
        prompt = config.prompts.get(name)
        if prompt:
            return prompt
    return ""


def _read(path: Path, shape: type[Parsed]) -> Parsed | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise TeacherError(f"Cannot read {path}: {error}.", "Download the model again") from None
