"""Finds a teacher's files, in a folder or on the Hugging Face hub."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from ri_stream.teacher.extra import TeacherError, import_extra

log = logging.getLogger(__name__)

# In order of preference. A quantized model is faster, and teaches as well.
ONNX_FILES = (
    "onnx/model_quantized.onnx",
    "model_quantized.onnx",
    "onnx/model.onnx",
    "model.onnx",
)
TOKENIZER = "tokenizer.json"
MODULES = "modules.json"
MODEL_CARD = "README.md"
# The files in which sentence-transformers says how a model is run.
SENTENCE_CONFIGS = (
    MODULES,
    "*_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
)
OTHER_FILES = (TOKENIZER, MODEL_CARD, "config.json", "tokenizer_config.json")
EXAMPLE = "Xenova/all-MiniLM-L6-v2"

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_BASE_MODEL = re.compile(r"^base_model:[\s\-\"']*([\w.-]+/[\w.-]+)", re.MULTILINE)


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    onnx: Path
    sentence_configs: Path  # the folder that has SENTENCE_CONFIGS, if any has


def find_model(name: str) -> ModelFiles:
    """A folder, or else a model on the hub. One that was downloaded before needs no network."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return _checked(name, folder, folder)
    if not _HUB_NAME.fullmatch(name):
        raise TeacherError(
            f"The teacher {name} is neither a folder nor the name of a model on the hub.",
            f"Give a folder that holds an ONNX model, or a name such as {EXAMPLE}",
        )
    cached = _cached(name)
    if cached is None or not _is_complete(cached):
        cached = _download_model(name)
    return _checked(name, cached, _sentence_configs(cached))


def _checked(name: str, folder: Path, sentence_configs: Path) -> ModelFiles:
    onnx = _onnx_file(folder)
    if onnx is None:
        raise _without_onnx(name)
    if not (folder / TOKENIZER).is_file():
        raise TeacherError(f"The teacher {name} has no {TOKENIZER}.", "Add the model's own")
    return ModelFiles(name, folder, onnx, sentence_configs)


def _onnx_file(folder: Path) -> Path | None:
    for name in ONNX_FILES:
        if (folder / name).is_file():
            return folder / name
    return None


def _is_complete(folder: Path) -> bool:
    """Another program may have downloaded only some of a model's files."""
    if _onnx_file(folder) is None or not (folder / TOKENIZER).is_file():
        return False
    return _has_pooling(folder) or (folder / MODEL_CARD).is_file()


def _has_pooling(folder: Path) -> bool:
    return (folder / MODULES).is_file() and any(folder.glob("*_Pooling/config.json"))


def _sentence_configs(folder: Path) -> Path:
    """An ONNX copy of a model often lacks them, but its model card names the original."""
    if _has_pooling(folder) or not (folder / MODEL_CARD).is_file():
        return folder
    match = _BASE_MODEL.search((folder / MODEL_CARD).read_text("utf-8", "replace"))
    if match is None:
        return folder
    original = match[1]
    cached = _cached(original)
    if cached is not None and (_has_pooling(cached) or (cached / MODEL_CARD).is_file()):
        return cached
    return _download(original, [*SENTENCE_CONFIGS, MODEL_CARD])


def _cached(name: str) -> Path | None:
    hub = import_extra("huggingface_hub")
    for file in (MODEL_CARD, MODULES):
        path = hub.try_to_load_from_cache(name, file)
        if isinstance(path, str):
            return Path(path).parent
    return None


def _download_model(name: str) -> Path:
    hub = import_extra("huggingface_hub")
    try:
        available = hub.list_repo_files(name)
    except Exception as error:  # The hub's client passes on the errors of its HTTP library.
        raise _unreachable(name, error) from error
    onnx = next((file for file in ONNX_FILES if file in available), None)
    if onnx is None:
        raise _without_onnx(name)
    log.info("Downloading the teacher %s.", name)
    # A large model keeps its weights beside it, in a file such as model.onnx_data.
    return _download(name, [f"{onnx}*", *SENTENCE_CONFIGS, *OTHER_FILES])


def _download(name: str, patterns: list[str]) -> Path:
    hub = import_extra("huggingface_hub")
    hub.utils.disable_progress_bars()
    try:
        return Path(hub.snapshot_download(name, allow_patterns=patterns))
    except Exception as error:
        raise _unreachable(name, error) from error


def _unreachable(name: str, error: Exception) -> TeacherError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return TeacherError(
            f"{name} is not a folder, and the Hugging Face hub gives no such model ({status}).",
            f"Check the name, which looks like {EXAMPLE}, and set HF_TOKEN for a private model",
        )
    return TeacherError(
        f"Cannot download {name} from the Hugging Face hub ({type(error).__name__}).",
        "Check the network and HF_HUB_OFFLINE, or download the model elsewhere and give its folder",
    )


def _without_onnx(name: str) -> TeacherError:
    return TeacherError(
        f"The teacher {name} has no ONNX file (onnx/model.onnx or model.onnx).",
        f"Choose a model that has one, such as {EXAMPLE}, or export it with"
        " `optimum-cli export onnx --model MODEL FOLDER` and give that folder",
    )
