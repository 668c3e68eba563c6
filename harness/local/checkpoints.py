"""Finding a transformers checkpoint, and running its network: on which device, in which precision, in which batches.

A checkpoint is a hub name at a fixed commit, or a folder. Architectures are known by their `model_type`, and one that
is not listed takes the slow, safe way. tests/test_local_architectures.py holds every batched architecture equal to
transformers' own results. torch and transformers are imported only where they are used, as the base install lacks them.
"""

# ruff: noqa: SIM905

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from harness.core.errors import HarnessError, InputError, brief
from harness.core.extras import require
from harness.core.progress import log
from harness.core.records import digest, file_sha256

CARD = "harness.json"
"""What `harness train` leaves in a checkpoint: its prompt, its decoding, and the inputs that it has seen."""

_MOVED = {
    "FacebookAI": ("roberta-base", "roberta-large", "xlm-roberta-base", "xlm-roberta-large"),
    "google-t5": ("t5-small", "t5-base", "t5-large", "t5-3b", "t5-11b"),
    "google-bert": ("bert-base-uncased", "bert-base-cased", "bert-base-multilingual-cased", "bert-base-chinese"),
    "openai-community": ("gpt2", "gpt2-medium", "gpt2-large", "gpt2-xl"),
}
_MODEL_FILES = (".safetensors", ".bin", ".json", ".model", ".txt", ".jinja")
_ADAPTER = "adapter_config.json"
_PRECISIONS = {"F32": "float32", "BF16": "bfloat16", "F16": "float16"}
_HUB_PATIENCE = 5.0
"""Seconds that a cached model waits for the hub to say whether it has a file."""

SERVE_IT = "Serve it behind an OpenAI-compatible server, and use --base-url"

ATTENTION = frozenset(
    """
    afmoe apertus apertus1p5_text arcee aria_text axk1 axk2 beam biogpt bitnet bloom codegen cohere cohere2
    cohere2_moe ctrl cwm deepseek_v2 deepseek_v3 deepseek_v32 deepseek_v4 diffllama doge dots1 ergo ernie4_5
    ernie4_5_moe exaone exaone4 exaone_moe falcon flex_olmo flint fuyu gemma gemma2 gemma3 gemma3_text gemma3n
    gemma3n_text gemma4 gemma4_text gemma4_unified gemma4_unified_text glm glm4 glm4_moe glm4_moe_lite glm_moe_dsa
    got_ocr2 gpt-sw3 gpt2 gpt_bigcode gpt_neo gpt_neox gpt_neox_japanese gpt_oss gptj granite granite_swa granitemoe
    granitemoe_swa granitemoeshared helium hrm_text hunyuan_v1_dense hunyuan_v1_moe hy_v3 hy_v4 hyperclovax internlm3
    iquestcoder jais2 jetmoe kolibri1 laguna llama llama4 llama4_text llava longcat_flash mellum mimo_v2_flash
    minicpm3 minicpm5_moe minimax_m2 minimax_m3_vl_text ministral ministral3 mistral mistral3 mistral4 mixtral mllama
    modernbert-decoder mpt nanochat nemotron olmo olmo2 olmo3 olmoe opt param2moe persimmon phi phi3 phi4_multimodal
    phimoe qwen2 qwen2_moe qwen3 qwen3_moe sarvam_mla sarvam_moe seed_oss smollm3 solar_open stablelm starcoder2
    vaultgemma xglm youtu
    """.split()
)
"""Decoders whose cache can be padded on the left, copied to a prompt's samples and continued by several tokens."""
RECURRENT = frozenset(
    """
    bailing_hybrid bamba falcon_h1 falcon_mamba granitemoehybrid inkling_text jamba kimi_linear lara_mini lfm2
    lfm2_moe lfm3 mamba mamba2 nemotron_h olmo_hybrid qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_text qwen3_next
    qwen4 qwen4_moe qwen4_moe_text qwen4_text zamba zamba2 zaya
    """.split()
)
"""Decoders with a recurrent state that can be padded and copied. Their options are scored without a cache."""
MASKS_PROMPT_ONLY = ("falcon_mamba", "mamba")
"""These multiply their new tokens by the whole mask, so they must get none after the prompt."""
SEQ2SEQ = frozenset(
    """
    bart bigbird_pegasus blenderbot blenderbot-small led longt5 m2m_100 marian mbart mt5 mvp pegasus pegasus_x plbart
    seamless_m4t seamless_m4t_v2 t5 t5gemma t5gemma2 umt5
    """.split()
)
"""Encoder-decoders whose cache can be copied and continued."""

MISWRITTEN = frozenset(
    """
    bart bigbird_pegasus blenderbot blenderbot-small falcon_mamba git mamba marian mbart mvp pegasus plbart
    prophetnet roformer trocr whisper
    """.split()
)
"""As decoders alone, these got wrong text from version 1 of the decoding."""
MISSCORED = frozenset(
    """
    camembert data2vec-text falcon_mamba fsmt jamba mamba moshi roberta roberta-prelayernorm xlm-roberta
    xlm-roberta-xl xmod zamba
    """.split()
)
"""These got wrong likelihoods from version 1 of the decoding."""
_SEEING_AHEAD = ("cpmant", "paligemma", "xlnet")
"""A plain pass of these networks lets a token see the ones after it."""

T = TypeVar("T")
AUTO = "auto"
"""The device setting that spreads a network over all GPUs."""
_ROOM_FOR_WEIGHTS = 0.8
"""The share of a GPU's free memory that the weights may take. The rest is for the cache."""
_MORE_MEMORY = "Try a smaller model, the CPU with --set device=cpu, or all GPUs with --set device=auto"


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str
    """The hub commit, or a hash of the folder's files."""
    is_folder: bool
    folder: Path
    """Where its files are. For a hub model, these are the ones that have been downloaded."""

    @classmethod
    def find(cls, name: str, revision: str | None = None) -> "Checkpoint":
        """A hub model stays at the commit that is in the local cache, so a resumed run needs no network."""
        require("local", f"the local model {name}")
        if (folder := Path(name).expanduser()).is_dir():
            is_whole = (folder / "config.json").is_file()
            if (folder / _ADAPTER).is_file() and not (is_whole and find_spec("peft")):
                raise _adapter_error(name)
            if not is_whole:
                raise InputError(f"{name}: no config.json, so this folder holds no finished model")
            files = sorted(path for path in folder.iterdir() if path.suffix in _MODEL_FILES and path.is_file())
            return cls(str(folder), digest([(path.name, file_sha256(path)) for path in files]), True, folder)
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        name = next((f"{owner}/{name}" for owner, names in _MOVED.items() if name in names), name)
        try:
            config = try_to_load_from_cache(name, "config.json", revision=revision)
            if not isinstance(config, str):
                config = hf_hub_download(name, "config.json", revision=revision)
        except Exception as error:
            with suppress(OSError):
                if _is_missing(error) and _fetch(name, _ADAPTER, revision):
                    raise _adapter_error(name) from error
            raise InputError(
                f"{name}: not a folder, and could not be fetched from the Hugging Face hub: {brief(error)}"
            ) from error
        return cls(name, Path(config).parent.name, False, Path(config).parent)

    @property
    def identity(self) -> dict[str, str]:
        """A folder may move, so only its content counts."""
        return {"model": "folder" if self.is_folder else self.name, "revision": self.revision}

    @property
    def label(self) -> str:
        """The model and its revision, for a signature."""
        return f"{self.identity['model']}@{self.revision[:12]}"

    def card(self) -> dict[str, Any]:
        """It is empty unless `harness train` made the model."""
        try:
            if not self.is_folder:
                _fetch(self.name, CARD, self.revision)
        except OSError as error:
            if self.config().get("is_encoder_decoder"):  # A classifier without its card is refused later.
                log.warning(
                    "The hub could not be asked whether %s has a %s (%s). If `harness train` made the model, "
                    "its prompt and its list of training inputs are missing from this run",
                    self.name,
                    CARD,
                    error,
                )
        return self._json(CARD)

    def config(self) -> dict[str, Any]:
        """Without the seconds that importing transformers takes."""
        return self._json("config.json")

    def stored_dtype(self) -> str:
        """The precision of most of the weights, from the headers of the safetensors files. No weight is downloaded."""
        from huggingface_hub import HfApi, get_local_safetensors_metadata
        from huggingface_hub.errors import NotASafetensorsRepoError

        try:
            try:
                found = get_local_safetensors_metadata(self.folder)
            except (NotASafetensorsRepoError, FileNotFoundError):
                if self.is_folder or any(self.folder.glob("*.bin")):
                    return "float32"
                found = HfApi().get_safetensors_metadata(self.name, revision=self.revision)
        except NotASafetensorsRepoError:
            return "float32"
        except Exception as error:
            raise HarnessError(f"{self.name}: its precision is unknown ({brief(error)}); give --set dtype") from error
        counts = {str(kind): count for kind, count in found.parameter_count.items()}
        return _PRECISIONS[max(_PRECISIONS, key=lambda kind: counts.get(kind, 0))]

    def _json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / name).read_text(encoding="utf-8")))
        except (FileNotFoundError, TypeError):
            return {}
        except ValueError as error:
            raise InputError(f"{self.folder / name}: not valid JSON: {brief(error)}") from error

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


def _fetch(name: str, file: str, revision: str | None) -> bool:
    """Whether the hub's model has this file, which is then in the cache. Raises OSError if the hub does not say."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    if (known := try_to_load_from_cache(name, file, revision=revision)) is not None:
        return isinstance(known, str)
    try:
        # A download retries for long when there is no network, so one short request goes first.
        with suppress(RemoteEntryNotFoundError):
            get_hf_file_metadata(hf_hub_url(name, file, revision=revision), timeout=_HUB_PATIENCE)
        hf_hub_download(name, file, revision=revision)  # The cache also notes a file that does not exist.
    except Exception as error:
        if _is_missing(error):
            return False
        raise OSError(brief(error)) from error
    return True


def _is_missing(error: Exception) -> bool:
    """Whether the hub answered 404. A mirror's answer may come as the cause of another error."""
    return any(getattr(getattr(each, "response", None), "status_code", 0) == 404 for each in (error, error.__cause__))


def _adapter_error(name: str) -> InputError:
    return InputError(
        f"{name} holds a PEFT adapter, which must be merged into its base model first. With peft installed, run "
        f'AutoPeftModelForCausalLM.from_pretrained("{name}").merge_and_unload().save_pretrained("merged"), '
        "or the same with AutoPeftModelForSeq2SeqLM. Save the tokenizer there too, and use --model merged"
    )


def load_network(checkpoint: Checkpoint, auto_class: str, wanted: str | None, dtype: str, **options: Any) -> Any:
    """The weights go straight to their device, and a line says where. `wanted` is the setting `device`."""
    device = choose_device(wanted)
    spread = wanted == AUTO or (wanted is None and _needs_several_gpus(checkpoint, auto_class, dtype))
    device_map = AUTO if spread and device == "cuda" else device
    network = checkpoint.load(auto_class, dtype=dtype, device_map=device_map, **options)
    places = dict.fromkeys((getattr(network, "hf_device_map", None) or {"": device}).values())
    names = ", ".join(f"cuda:{place}" if isinstance(place, int) else str(place) for place in places)
    log.info("Loaded %s on %s in %s.", checkpoint.name, names, dtype)
    return network.eval()


def _needs_several_gpus(checkpoint: Checkpoint, auto_class: str, dtype: str) -> bool:
    import torch
    import transformers

    if torch.cuda.device_count() < 2:
        return False
    with quiet_transformers(), torch.device("meta"):
        outline = getattr(transformers, auto_class).from_config(checkpoint.load("AutoConfig"), trust_remote_code=False)
    size = outline.num_parameters() * getattr(torch, dtype).itemsize
    return bool(size > _ROOM_FOR_WEIGHTS * torch.cuda.mem_get_info()[0])


def choose_device(wanted: str | None) -> str:
    """The device that takes the inputs."""
    import torch

    if wanted in (None, AUTO):
        return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.zeros(1, device=wanted).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"--set device={wanted}: PyTorch has no such device here ({brief(error)[:120]})") from error
    return str(wanted)


def default_dtype(checkpoint: Checkpoint, config: Any, device: str) -> str:
    """Full precision keeps answers independent of batching. A GPU takes the checkpoint's own half precision."""
    if not device.startswith("cuda"):
        return "float32"
    saved = str(config.dtype or config.get_text_config().dtype or checkpoint.stored_dtype()).removeprefix("torch.")
    if (saved == "bfloat16" and has_bfloat16(device)) or (saved == "float16" and not overflows_in_float16(config)):
        return saved
    return "float32"


def has_bfloat16(device: str) -> bool:
    """Whether a CUDA device computes in bfloat16 itself. A T4 or a V100 only emulates it, slowly."""
    import torch

    with torch.cuda.device(device) if ":" in device else nullcontext():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def overflows_in_float16(config: Any) -> bool:
    return "t5" in config.model_type or config.model_type == "switch_transformers"


def writer_class(name: str, config: Any) -> str:
    """The auto class of transformers that loads the model with its head for text."""
    from transformers.models.auto import modeling_auto as known

    kind = config.model_type
    if is_encoder(config):
        raise InputError(
            f"{name} is an encoder and cannot write text. The probes can read its vectors, and "
            "`harness train` can teach it a task such as idioms"
        )
    if kind in _SEEING_AHEAD:
        raise InputError(f"{name}: a {kind} model does not read from left to right alone. {SERVE_IT}")
    if config.is_encoder_decoder:
        if kind in known.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES:
            return "AutoModelForSeq2SeqLM"
    elif kind in known.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        return "AutoModelForCausalLM"
    elif kind in known.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        return "AutoModelForImageTextToText"
    raise InputError(f"{name}: transformers has no class in which a {kind} model answers text with text. {SERVE_IT}")


def is_encoder(config: Any) -> bool:
    """Whether the model only reads text, as BERT does."""
    from transformers.models.auto import modeling_auto as known

    is_decoder = config.is_encoder_decoder or getattr(config, "is_decoder", False) or getattr(config, "causal", False)
    has_mask_head = any(each.endswith("ForMaskedLM") for each in config.architectures or ())
    masked = {*known.MODEL_FOR_MASKED_LM_MAPPING_NAMES, "bert-generation"}
    return not is_decoder and (has_mask_head or config.model_type in masked)


def writes_in_batches(config: Any, longest: int) -> bool:
    """`longest` is the most tokens that a row may come to hold, with its prompt."""
    if config.is_encoder_decoder:
        return config.model_type in SEQ2SEQ
    rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope" and longest > rope["original_max_position_embeddings"]:
        return False  # The longest row would switch the positions of all the others to the long scale.
    return config.model_type in ATTENTION or config.model_type in RECURRENT


@dataclass
class Batcher:
    """Runs a network on batches, longest inputs first. Whenever memory runs out, batches are halved for good."""

    room: int
    """The most that a batch's size times its longest input may come to."""
    pads: bool = True
    """Whether inputs of different lengths may share a batch."""

    def run(
        self, compute: Callable[[list[T]], Any], inputs: Iterable[T], length: Callable[[T], int] = lambda _: 1
    ) -> Iterator[tuple[list[T], Any]]:
        """Each batch, with what was computed for it."""
        import torch
        from accelerate.utils import release_memory

        ordered, done = sorted(inputs, key=length, reverse=True), 0
        while done < len(ordered):
            longest = length(ordered[done])
            batch = ordered[done : done + max(1, self.room // max(1, longest))]
            batch = [each for each in batch if self.pads or length(each) == longest]
            try:
                with torch.inference_mode():
                    result = compute(batch)
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise HarnessError(f"out of memory, even for one input at a time. {_MORE_MEMORY}") from error
            else:
                done += len(batch)
                yield batch, result
                continue
            release_memory()  # Only now has the error let go of its tensors.
            self.room = len(batch) // 2 * longest
            log.warning("out of memory with a batch of %d, so the batches are halved", len(batch))


def is_out_of_memory(error: Exception) -> bool:
    """On any device, and also if another error has taken its place."""
    from accelerate.utils.memory import should_reduce_batch_size

    return any(map(should_reduce_batch_size, (error, error.__cause__)))


def padded(rows: Sequence[Sequence[int]], padding: int, device: Any, side: str = "right") -> tuple[Any, Any]:
    """The tokens as one tensor, and their attention mask."""
    import torch

    ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), True, -1, side).to(device)
    return ids.masked_fill(ids < 0, padding), (ids >= 0).long()


def lossy(tokenizer: Any, texts: list[str]) -> list[str]:
    """The texts with characters that the tokenizer replaces by its unknown token."""
    unknown = tokenizer.unk_token_id
    if not texts or unknown is None or unknown == tokenizer.eos_token_id:
        return []
    encoded = tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
    return [text for text, ids in zip(texts, encoded, strict=True) if unknown in ids]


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
