"""Causal and seq2seq models through transformers."""

import math
import re
from collections.abc import Sequence
from itertools import groupby

from harness.core.errors import HarnessError, InputError, listing
from harness.core.interfaces import Model, ModelSpec
from harness.core.records import Item, Prompt, Reply, Request
from harness.models.checkpoints import Checkpoint, choose_device, lossy
from harness.models.protocols import Likelihoods, likeliest
from harness.reading.paraphrases import first_line

_INSTRUCTION_TUNED = re.compile(r"flan|/m?t0|lm-adapt", re.IGNORECASE)
"""Seq2seq families that follow a few-shot prompt. The others get the bare input."""
_WORD_TOKENS, _LINE_TOKENS, _THINKING_TOKENS = 6, 64, 2048


class Local(Model):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        option = spec.options
        self.checkpoint = Checkpoint.find(spec.name, option.get("revision", str))
        self.name = f"hf:{self.checkpoint.name}"
        self.config = self.checkpoint.load("AutoConfig")
        self.tokenizer = self.checkpoint.load("AutoTokenizer")
        self.seq2seq = bool(self.config.is_encoder_decoder)
        card = self.checkpoint.card()
        self.template, self.seen = card.get("prompt"), card.get("seen", ())
        if option.get("chat", bool, bool(self.tokenizer.chat_template) and not self.seq2seq):
            if not self.tokenizer.chat_template:
                raise InputError(f"--set chat=true: {spec.name} has no chat template")
            self.style = "chat"
        elif self.seq2seq and not _INSTRUCTION_TUNED.search(self.checkpoint.name):
            self.style = "seq2seq"
        self._refuse_encoders()

        self.device = choose_device(option.get("device", str))
        self.batch_size = option.get("batch_size", int, 64 if self.seq2seq else 32, within=(1, math.inf))
        self.dtype = option.choice("dtype", ("float32", "bfloat16", "float16"), self._default_dtype())
        if self.dtype == "float16" and "t5" in self.config.model_type:
            raise InputError("--set dtype=float16: T5 overflows in float16; use bfloat16 or float32")
        chat = self.style == "chat"
        self.identity = {"provider": "hf", **self.checkpoint.identity, "dtype": self.dtype, "chat": chat}
        thinks = chat and "<think>" in str(self.tokenizer.chat_template)
        usual = {
            "temperature": 1.0,
            "top_p": 0.92 if self.seq2seq else 1.0,
            "max_tokens": _THINKING_TOKENS if thinks else _LINE_TOKENS,
        }
        usual |= {**spec.decoding, **card.get("decoding", {})}
        if spec.one_word:
            needs_room = usual["max_tokens"] > _LINE_TOKENS  # A model that thinks keeps its room to do so.
            usual |= {"temperature": 0.0, "max_tokens": usual["max_tokens"] if needs_room else _WORD_TOKENS}
        self.by_likelihood = option.choice("choose", ("likelihood", "letter"), "likelihood") == "likelihood"
        self.params = {
            "temperature": option.get("temperature", float, usual["temperature"], within=(0, math.inf)),
            "top_p": option.get("top_p", float, usual["top_p"], within=(0, 1)),
            "max_tokens": option.get("max_tokens", int, int(usual["max_tokens"]), within=(1, math.inf)),
            "one_line": spec.one_line,
        }

    def _refuse_encoders(self) -> None:
        names = self.config.architectures or []
        if not self.seq2seq and names and all(name.endswith("ForMaskedLM") for name in names):
            raise InputError(f"{self.checkpoint.name} is an encoder and cannot write text")

    def _default_dtype(self) -> str:
        """Full precision keeps answers independent of batching. A GPU may use the checkpoint's bfloat16."""
        import torch

        on_gpu = self.device.startswith("cuda") and torch.cuda.is_bf16_supported()
        return "bfloat16" if on_gpu and self.config.dtype == torch.bfloat16 else "float32"

    def encode(self, prompt: Prompt) -> list[int]:
        if isinstance(prompt, str):
            return list(self.tokenizer(prompt, verbose=False)["input_ids"])
        import jinja2

        try:
            text = self.tokenizer.apply_chat_template(prompt, add_generation_prompt=True, tokenize=False)
        except jinja2.TemplateError as error:
            if prompt[0]["role"] != "system":
                raise HarnessError(f"{self.name}: its chat template rejects the prompt: {error}") from error
            joined = f"{prompt[0]['content']}\n\n{prompt[1]['content']}"  # some templates have no system role
            return self.encode([{"role": "user", "content": joined}, *prompt[2:]])
        return list(self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def count_tokens(self, prompt: Prompt) -> int:
        return len(self.encode(prompt))

    def fits(self, prompt: Prompt) -> bool:
        config = self.config if self.seq2seq else self.config.get_text_config()
        window = getattr(config, "max_position_embeddings", None) or self.tokenizer.model_max_length
        return bool(self.count_tokens(prompt) + (0 if self.seq2seq else self.params["max_tokens"]) <= window)

    def warnings(self, items: Sequence[Item]) -> list[str]:
        if lost := lossy(self.tokenizer, [item.input for item in items]):
            return [f"the tokenizer loses characters of {len(lost)} inputs: {listing(lost)}"]
        return []

    def load(self) -> None:
        auto_class = "AutoModelForSeq2SeqLM" if self.seq2seq else "AutoModelForCausalLM"
        self.network = self.checkpoint.load(auto_class, dtype=self.dtype).to(self.device).eval()

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        replies = []
        for _, alike in groupby(requests, key=lambda request: {**request.params, "seed": None}):
            batch = list(alike)
            replies += [likeliest(self, each) for each in batch] if batch[0].by_likelihood else self._write(batch)
        return replies

    def _write(self, requests: Sequence[Request]) -> list[Reply]:
        """The replies to requests that share their decoding."""
        import torch

        from harness.models.decoding import Decoder, Sampling

        prompts = {repr(request.prompt): request.prompt for request in requests}
        position = {key: at for at, key in enumerate(prompts)}
        encoded = [self.encode(prompt) for prompt in prompts.values()]
        rows = [(position[repr(request.prompt)], request.params["seed"]) for request in requests]
        params = requests[0].params
        sampling = Sampling(params["temperature"], params["top_p"], params["max_tokens"])

        def answered(tokens: list[int]) -> bool:
            return bool(params["one_line"]) and first_line(self._text(tokens)).ended

        try:
            outputs = Decoder(self.network, self.tokenizer, sampling, answered).decode(encoded, rows, self.batch_size)
        except torch.OutOfMemoryError as error:
            raise HarnessError(f"out of memory on {self.device}: lower --set batch_size=N") from error
        return [
            Reply(self._text(tokens), "stop" if ended else "length", len(encoded[at]), len(tokens))
            for (at, _), (tokens, ended) in zip(rows, outputs, strict=True)
        ]

    def log_likelihoods(self, prompt: Prompt, endings: Sequence[str]) -> Likelihoods:
        from harness.models.decoding import Decoder, Sampling

        start = self.encode(prompt)
        spaced = [text if self.seq2seq else f" {text}" for text in endings]
        encoded = self.tokenizer(spaced, add_special_tokens=False)["input_ids"]
        decoder = Decoder(self.network, self.tokenizer, Sampling(0, 1, 0), lambda _: False)
        return Likelihoods(decoder.log_likelihoods(start, encoded), len(start), sum(map(len, encoded)))

    def _text(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False))


MODEL = Local
