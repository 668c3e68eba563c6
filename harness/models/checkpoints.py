"""Finding and loading transformers checkpoints: a hub name at a fixed commit, or a folder."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError, InputError, brief
from harness.core.hashing import digest, file_sha256

CARD = "harness.json"
"""What `harness train` leaves in a checkpoint: its prompt, its decoding, and the inputs that it has seen."""

_MOVED = {
    "FacebookAI": ("roberta-base", "roberta-large", "xlm-roberta-base", "xlm-roberta-large"),
    "google-t5": ("t5-small", "t5-base", "t5-large", "t5-3b", "t5-11b"),
    "google-bert": (
        "bert-base-uncased",
        "bert-base-cased",
        "bert-base-multilingual-cased",
        "bert-base-chinese",
    ),
    "openai-community": ("gpt2", "gpt2-medium", "gpt2-large", "gpt2-xl"),
}
_MODEL_FILES = (".safetensors", ".bin", ".json", ".model", ".txt", ".jinja")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str
    """The hub commit, or a hash of the folder's files."""
    is_folder: bool

    @classmethod
    def find(cls, name: str, revision: str | None = None) -> "Checkpoint":
        """A hub model stays at the commit that is in the local cache, so a resumed run needs no network."""
        if (folder := Path(name).expanduser()).is_dir():
            if not (folder / "config.json").is_file():
                raise InputError(f"{name}: no config.json, so this folder holds no finished model")
            files = sorted(path for path in folder.iterdir() if path.suffix in _MODEL_FILES and path.is_file())
            return cls(str(folder), digest([(path.name, file_sha256(path)) for path in files]), True)
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        name = next((f"{owner}/{name}" for owner, names in _MOVED.items() if name in names), name)
        try:
            config = try_to_load_from_cache(name, "config.json", revision=revision)
            if not isinstance(config, str):
                config = hf_hub_download(name, "config.json", revision=revision)
        except Exception as error:
            raise InputError(
                f"{name}: not a folder, and could not be fetched from the Hugging Face hub: {brief(error)}"
            ) from error
        return cls(name, Path(config).parent.name, False)

    @property
    def identity(self) -> dict[str, str]:
        """A folder may move, so only its content counts."""
        return {"model": "folder" if self.is_folder else self.name, "revision": self.revision}

    def card(self) -> dict[str, Any]:
        return self._json(CARD)

    def config(self) -> dict[str, Any]:
        """Without the seconds that importing transformers takes."""
        return self._json("config.json")

    def _json(self, name: str) -> dict[str, Any]:
        from huggingface_hub import try_to_load_from_cache

        path: Any = Path(self.name, name)
        if not self.is_folder:
            path = try_to_load_from_cache(self.name, name, revision=self.revision)
        try:
            return dict(json.loads(Path(path).read_text(encoding="utf-8")))
        except (FileNotFoundError, TypeError):
            return {}
        except ValueError as error:
            raise InputError(f"{path}: not valid JSON: {brief(error)}") from error

    def load(self, auto_class: str, **options: Any) -> Any:
        """`transformers.<auto_class>.from_pretrained`."""
        with quiet_transformers():
            import transformers

            revision = None if self.is_folder else self.revision
            try:
                loader = getattr(transformers, auto_class)
                return loader.from_pretrained(self.name, revision=revision, trust_remote_code=False, **options)
            except Exception as error:
                raise HarnessError(f"{self.name}: transformers could not load it: {brief(error)}") from error


@contextmanager
def quiet_transformers() -> Iterator[None]:
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    from transformers.utils import logging

    level = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda make, args, options: make(*args, **{**options, "disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)


def choose_device(wanted: str | None) -> str:
    import torch

    if wanted is None:
        return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.zeros(1, device=wanted)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"--set device={wanted}: {brief(error)}") from error
    return wanted


def lossy(tokenizer: Any, texts: list[str]) -> list[str]:
    """The texts with characters that the tokenizer replaces by its unknown token."""
    unknown = tokenizer.unk_token_id
    if not texts or unknown is None or unknown == tokenizer.eos_token_id:
        return []
    encoded = tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
    return [text for text, ids in zip(texts, encoded, strict=True) if unknown in ids]
