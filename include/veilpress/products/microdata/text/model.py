"""Finding a BERT token classifier's files. Only the files are fetched: no text leaves the machine."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from veilpress.errors import UnavailableError, UsageError

_FILES = ("config.json", "tokenizer_config.json", "vocab.txt", "model.safetensors")


@dataclass(frozen=True)
class ModelFiles:
    folder: Path

    @classmethod
    def find(cls, model: str) -> "ModelFiles":
        """`model` is an absolute folder, or a name on the hub."""
        if not all(map(find_spec, ("huggingface_hub", "safetensors", "tokenizers"))):
            raise UsageError('Scrubbing text needs further packages. Install Veilpress with its extra "text".')
        found = cls(Path(model) if Path(model).is_absolute() else _download(model))
        if absent := [name for name in _FILES if not (found.folder / name).is_file()]:
            raise UsageError(f"The scrub_model at {found.folder} has no {absent[0]}. It needs {', '.join(_FILES)}.")
        is_bert = (found.config.get("model_type"), found.config.get("hidden_act")) == ("bert", "gelu")
        if not (is_bert and {"PER", "LOC"} <= set(found.labels)):
            raise UsageError(f"The scrub_model {model} is not a BERT model that tags PER and LOC. Name one that is.")
        return found

    @cached_property
    def config(self) -> dict[str, Any]:
        return self._read("config.json")

    @property
    def labels(self) -> list[str]:
        """What each of the model's outputs stands for, such as `PER`, or `O` for nothing."""
        named = self.config.get("id2label", {})
        return [named[number].rpartition("-")[2] for number in sorted(named, key=int)]

    @property
    def is_uncased(self) -> bool:
        return bool(self._read("tokenizer_config.json").get("do_lower_case", True))

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / name).read_bytes()))
        except (ValueError, TypeError):
            raise UsageError(f"{self.folder / name} is not a JSON object. Fetch the model again.") from None


def _download(model: str) -> Path:
    """The copy in the hub's cache is used for as long as it is there, so that scrubbing does not change unasked."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = {name: try_to_load_from_cache(model, name) for name in _FILES}
        paths = [path if isinstance(path, str) else hf_hub_download(model, name) for name, path in cached.items()]
    except Exception as error:  # The hub's client lets through the errors of whichever HTTP library it uses.
        raise UnavailableError(
            f'The scrub_model "{model}" could not be fetched from the Hugging Face hub ({type(error).__name__}). '
            "Check the name and the network, or name a folder that holds the model, such as ./model."
        ) from None
    return Path(paths[-1]).parent
