"""The folder that holds the model: the user's own, or a download from the hub."""

import os
import re
import sys
from pathlib import Path

from engines.model import Unavailable

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# No code and no pickles: vLLM brings the architecture.
_FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]


def fetch(model: str, models_dir: Path | None) -> Path:
    folder = _given_folder(model, models_dir) or _download(model)
    if not (folder / "config.json").is_file():
        raise Unavailable(
            f"{folder} holds no model (it has no config.json)",
            "Put the model's files there, or name their folder in MODEL_PATH.",
        )
    return folder


def on_disk(model: str, models_dir: Path | None) -> Path | None:
    """The folder that `fetch` would give, if that can be told without the network."""
    if folder := _given_folder(model, models_dir):
        return folder
    try:
        from huggingface_hub import try_to_load_from_cache

        config = try_to_load_from_cache(model, "config.json")
    except (ImportError, OSError, ValueError):  # `fetch` says what is wrong
        return None
    return Path(config).parent if isinstance(config, str) else None


def name_in_models_dir(model: str) -> str | None:
    """None for a folder of the user's own, which is used where it lies."""
    folder = Path(model)
    return folder.name if _HUB_NAME.fullmatch(model) and not folder.is_dir() else None


def _given_folder(model: str, models_dir: Path | None) -> Path | None:
    if name := name_in_models_dir(model):
        return models_dir / name if models_dir else None
    return Path(model).expanduser().absolute()


def _download(name: str) -> Path:
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        remedy = f"Run `{sys.executable} -m pip install huggingface_hub`."
        raise Unavailable("huggingface_hub is not installed", remedy) from error
    try:
        return Path(snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:  # the client raises its HTTP library's errors as well as its own
        reason = str(error).strip().partition("\n")[0]
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        raise Unavailable(
            f"{name} could not be downloaded ({reason})",
            f"Run `spillgate pull --to FOLDER` on a machine that reaches {hub}/{name}, "
            "copy that folder here, and name it in --models-dir.",
        ) from error
