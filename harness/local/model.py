"""Causal and seq2seq models through transformers, which write text or choose the likeliest option."""

import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby, islice
from statistics import fmean
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from harness.core.errors import InputError, listing
from harness.core.interfaces import Model, ModelSpec
from harness.core.progress import log
from harness.core.provenance import Training
from harness.core.records import Item, Prompt, Reply, Request, digest
from harness.core.text import counted
from harness.local import checkpoints
from harness.local.chat import Chat, Draft, Transcriber, open_thought
from harness.local.checkpoints import Checkpoint, lossy
from harness.local.classifier import Classifier
from harness.models.protocols import OnStep, usual_ceiling
from harness.reading.paraphrases import is_complete

if TYPE_CHECKING:
    from harness.local.decoding import Continuation

_SAMPLES = (("Q: what is a wood box?\nA:", "box made of wood"), ("问：什么是布鞋？\n答：", "用布做的鞋"))

_INSTRUCTION_TUNED = re.compile(r"flan|/m?t0|lm-adapt", re.IGNORECASE)
"""Seq2seq families that follow a few-shot prompt. The others get the bare input."""
_WORD_TOKENS, _LINE_TOKENS, _THINKING_TOKENS = 6, 64, 2048
_PROMPT_TOKENS, _CACHED_TOKENS = 128, 256
"""For each unit of the batch size, the tokens that are read at once before writing, or held while choosing."""
_REVISED = {"decoding_version": 2}
"""Joins the keys of the requests that version 1 answered wrongly, so that those answers are not used again."""
_NETWORKS: WeakValueDictionary[str, Any] = WeakValueDictionary()
"""The weights that are in use. Models that differ only in their settings share them."""


def load_local(spec: ModelSpec) -> Model:
    checkpoint = Checkpoint.find(spec.name, spec.options.get("revision", str))
    classes = checkpoint.config().get("architectures") or ()
    if any(name.endswith("ForTokenClassification") for name in classes) and "prompt" in checkpoint.card():
        return Classifier(spec, checkpoint)
    return Local(spec, checkpoint)


class Local(Model):
    def __init__(self, spec: ModelSpec, checkpoint: Checkpoint | None = None) -> None:
        super().__init__(spec)
        option = spec.options
        self.checkpoint = checkpoint or Checkpoint.find(spec.name, option.get("revision", str))
        self.name = f"hf:{self.checkpoint.name}"
        self.config = self.checkpoint.load("AutoConfig")
        self._auto_class = checkpoints.writer_class(self.checkpoint.name, self.config)
        self.tokenizer = self.checkpoint.load("AutoTokenizer")
        self._text = Transcriber(self.tokenizer)
        self.seq2seq = bool(self.config.is_encoder_decoder)
        config = self.config if self.seq2seq else self.config.get_text_config()
        self.window = int(getattr(config, "max_position_embeddings", None) or self.tokenizer.model_max_length)
        card = self.checkpoint.card()
        self.template, self.seen = card.get("prompt"), card.get("seen", ())
        self._augmentation = card.get("augmentation")
        self.training_record = Training.of(card)
        self._chat = Chat(self.name, self.tokenizer, option.get("thinking", bool))
        if option.get("chat", bool, bool(self.tokenizer.chat_template) and not self.seq2seq):
            if not self.tokenizer.chat_template:
                raise InputError(f"--set chat=true: {spec.name} has no chat template")
            self.style = "chat"
        elif self.seq2seq and not _INSTRUCTION_TUNED.search(self.checkpoint.name):
            self.style = "seq2seq"

        self._wanted_device = option.get("device", str)
        self.device = checkpoints.choose_device(self._wanted_device)
        self.batch_size = option.get("batch_size", int, 64 if self.seq2seq else 32, within=(1, math.inf))
        self._batcher = checkpoints.Batcher(sys.maxsize)
        usual_dtype = option.get("dtype", str) or spec.decoding.get("dtype")
        usual_dtype = usual_dtype or checkpoints.default_dtype(self.checkpoint, self.config, self.device)
        self.dtype = option.choice("dtype", ("float32", "bfloat16", "float16"), usual_dtype)
        if self.dtype == "float16" and checkpoints.overflows_in_float16(self.config):
            raise InputError("--set dtype=float16: T5 overflows in float16; use bfloat16 or float32")
        chat = self.style == "chat"
        self.identity = {"provider": "hf", **self.checkpoint.identity, "dtype": self.dtype, "chat": chat}

        self.by_likelihood = option.choice("choose", ("likelihood", "letter"), "likelihood") == "likelihood"
        self._one_word, self._thinks = spec.one_word, chat and self._chat.thinks
        self._thinking_room = _THINKING_TOKENS if self.window > _THINKING_TOKENS else self.window // 2
        usual = self._usual_decoding(spec, card)
        self.params = {
            "temperature": option.get("temperature", float, usual["temperature"], within=(0, math.inf)),
            "top_p": option.get("top_p", float, usual["top_p"], within=(0, 1)),
            "max_tokens": option.get("max_tokens", int, int(usual["max_tokens"]), within=(1, math.inf)),
            "one_line": spec.one_line,
            **self._further_params(),
        }
        self._usual_limit, self._limit_is_the_users = usual["max_tokens"], option.get("max_tokens", int) is not None
        self._was_surprised = False

    def _usual_decoding(self, spec: ModelSpec, card: Mapping[str, Any]) -> dict[str, Any]:
        # A template that names <think> gets room even if it turns thinking off, since stored keys hold that limit.
        names_think = self.style == "chat" and self._chat.thinking is None and "<think>" in self._chat.source
        limit = self._thinking_room if self._thinks or names_think else _WORD_TOKENS if spec.one_word else _LINE_TOKENS
        usual = {"temperature": 1.0, "top_p": 0.92 if self.seq2seq else 1.0, "max_tokens": limit}
        usual |= {**spec.decoding, **card.get("decoding", {})}
        if self._thinks and (self._chat.thinking or not self._chat.thinks_in_plain_sight):
            usual["max_tokens"] = max(usual["max_tokens"], limit)  # A task's own limit is meant for the answer.
        if spec.one_word:
            usual["temperature"] = 0.0
            if usual["max_tokens"] <= _LINE_TOKENS:
                usual["max_tokens"] = limit
        return usual

    def _further_params(self) -> dict[str, Any]:
        """Each is left out where it makes no difference, so that stored answers keep their keys."""
        params: dict[str, Any] = {}
        if (thinking := self._chat.thinking) is not None:
            if self.style == "chat" and self._chat.obeys_setting:
                params["thinking"] = thinking
            else:
                log.warning("--set thinking has no effect: %s is not prompted as a chat model that thinks", self.name)
        was_miswritten = self.config.model_type in checkpoints.MISWRITTEN and not self.seq2seq
        if was_miswritten or (self._thinks and not self._chat.thinks_in_plain_sight):
            params |= _REVISED
        return params

    def likelihood_identity(self) -> dict[str, Any]:
        """Choices by likelihood were revised apart from text, so they may be stored under another identity."""
        was_right = self.seq2seq or _splits_like_separate_texts(self.tokenizer)
        return self.identity | ({} if was_right and self.config.model_type not in checkpoints.MISSCORED else _REVISED)

    def encode(self, prompt: Prompt) -> list[int]:
        is_plain = isinstance(prompt, str)
        return list(self.tokenizer(self._render(prompt), add_special_tokens=is_plain, verbose=False)["input_ids"])

    def _render(self, prompt: Prompt) -> str:
        return prompt if isinstance(prompt, str) else self._chat.render(prompt)

    def count_tokens(self, prompt: Prompt) -> int:
        return len(self.encode(prompt))

    def fits(self, prompt: Prompt) -> bool:
        return bool(self.count_tokens(prompt) + (0 if self.seq2seq else self.params["max_tokens"]) <= self.window)

    def highest_limit(self, prompt: Prompt, thinks: bool) -> int:
        """A base model never ends by itself, so only a thought earns it more room."""
        if self._limit_is_the_users or self.seq2seq or not (thinks or self.style == "chat"):
            return 0
        return min(usual_ceiling(self.params["max_tokens"], thinks), self.window - self.count_tokens(prompt))

    def warnings(self, items: Sequence[Item]) -> list[str]:
        found = []
        if lost := lossy(self.tokenizer, [item.input for item in items]):
            found.append(f"the tokenizer loses characters of {counted(len(lost), 'input')}: {listing(lost)}")
        if (added := self._augmentation) and added["pairs"]:
            found.append(f"the model was trained with {counted(added['pairs'], 'new pair')} from {added['method']}")
        return found

    def load(self) -> None:
        how = (self._auto_class, self._wanted_device, self.dtype)
        key = digest(self.checkpoint.identity, how)
        if (network := _NETWORKS.get(key)) is None:
            network = _NETWORKS[key] = checkpoints.load_network(self.checkpoint, *how)
        self.network = network

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        replies: dict[int, Reply] = {}
        self.write_in_steps(requests, lambda ended, _: replies.update(ended))
        return [replies[at] for at in range(len(requests))]

    def write_in_steps(self, requests: Sequence[Request], on_step: OnStep) -> None:
        waiting = dict(enumerate(requests))

        def hand_over(ended: Mapping[int, Reply], tokens: int) -> None:
            for at in ended:
                del waiting[at]
            on_step(ended, tokens)

        def answer(positions: list[int]) -> None:
            """If memory ran out, the replies that had not ended start again from their seeds."""
            batch = {at: waiting[at] for at in positions if at in waiting}
            if requests[positions[0]].by_likelihood:
                self._choose(batch, hand_over)
            else:
                for part in self._by_prompts(batch):
                    self._write(part, hand_over)

        def decoding(at: int) -> Any:
            return requests[at].by_likelihood or {**requests[at].params, "seed": None}

        for _, alike in groupby(range(len(requests)), key=decoding):
            list(self._batcher.run(answer, alike))

    def _by_prompts(self, batch: Mapping[int, Request]) -> Iterator[dict[int, Request]]:
        """Reading many long prompts at once takes much memory, and on a CPU it saves little time."""
        lengths = {repr(request.prompt): self.count_tokens(request.prompt) for request in batch.values()}
        room = _PROMPT_TOKENS * self.batch_size if self.device == "cpu" else sys.maxsize
        ordered, parts = sorted(lengths, key=lengths.__getitem__), math.ceil(sum(lengths.values()) / room)
        for part in range(parts):
            if prompts := ordered[part * len(ordered) // parts : (part + 1) * len(ordered) // parts]:
                yield {at: request for at, request in batch.items() if repr(request.prompt) in prompts}

    def _write(self, batch: Mapping[int, Request], on_step: OnStep) -> None:
        """Answer requests that share their decoding. `batch` has them by their position."""
        import numpy as np

        from harness.local.decoding import Decoder, Generating, PlainDecoder, Sampling

        params = next(iter(batch.values())).params
        prompts = {repr(request.prompt): request.prompt for request in batch.values()}
        position = {key: at for at, key in enumerate(prompts)}
        encoded = [self.encode(prompt) for prompt in prompts.values()]
        opened = [open_thought(self._render(prompt)) for prompt in prompts.values()]
        limits = [self._limit_once_thinking(params["max_tokens"], len(tokens)) for tokens in encoded]
        rows = []
        for at, request in batch.items():
            prompt = position[repr(request.prompt)]
            may_explain = self.style == "chat" and bool(self._one_word or request.choices)
            stop_rule = partial(is_complete, may_explain=may_explain) if params["one_line"] else None
            draft = Draft(self._text, opened[prompt], params["max_tokens"], limits[prompt], stop_rule)
            rows.append(Generating(at, prompt, np.random.default_rng(request.params["seed"]), draft))

        def hand_over(advanced: Sequence[Generating]) -> None:
            ended = {
                row.request: Reply(row.draft.text(row.tokens), row.finish, len(encoded[row.prompt]), len(row.tokens))
                for row in advanced
                if row.finish
            }
            on_step(ended, len(advanced))

        longest = max(map(len, encoded)) + params["max_tokens"]
        kind = Decoder if checkpoints.writes_in_batches(self.config, longest) else PlainDecoder
        sampling = Sampling(params["temperature"], params["top_p"], max(limits))
        kind(self.network, self.tokenizer, sampling, self.batch_size, hand_over).decode(encoded, rows)
        is_expected = self._thinks or self.style != "chat" or "thinking" in self.params
        if not (is_expected or self._was_surprised) and any(row.draft.thought for row in rows):
            self._was_surprised = True
            log.warning(
                "%s thinks, although its chat template does not show it. --set thinking=true records that, and "
                "replaces any answers that an earlier version cut short",
                self.name,
            )

    def _limit_once_thinking(self, limit: int, prompt_tokens: int) -> int:
        """A thought that the template did not announce gets room too, unless the user has changed the limit."""
        if self._thinks or self.seq2seq or limit != self._usual_limit:
            return limit
        return max(limit, min(self._thinking_room, self.window - prompt_tokens))

    def _choose(self, batch: Mapping[int, Request], on_step: OnStep) -> None:
        """Several requests are scored together, as far as the cache of their rows stays small."""
        pairs = {at: self.continuations(request.prompt, sorted(request.choices)) for at, request in batch.items()}

        def cached_tokens(at: int) -> int:
            return sum(map(len, {(*given, *ending[:-1]) for given, ending in pairs[at]}))

        def score(positions: list[int]) -> list[float]:
            return self.log_likelihoods([pair for at in positions for pair in pairs[at]])

        for positions, found in checkpoints.Batcher(_CACHED_TOKENS * self.batch_size).run(score, pairs, cached_tokens):
            totals, ended = iter(found), {}
            for at in positions:
                given, endings = zip(*pairs[at], strict=True)
                text = answer_by_likelihood(batch[at], list(islice(totals, len(endings))))
                ended[at] = Reply(text, "stop", max(map(len, given)), sum(map(len, endings)))
            on_step(ended, 0)

    def continuations(self, prompt: Prompt, endings: Sequence[str]) -> list["Continuation"]:
        if not self.seq2seq:
            return _split_endings(self.tokenizer, self._render(prompt), endings)
        given = self.encode(prompt)
        return [(given, tokens) for tokens in self.tokenizer(list(endings), add_special_tokens=False)["input_ids"]]

    def log_likelihoods(self, pairs: Sequence["Continuation"]) -> list[float]:
        from harness.local.decoding import Decoder, PlainDecoder, Sampling

        longest = max(len(given) + len(tokens) for given, tokens in pairs)
        is_recurrent = self.config.model_type in checkpoints.RECURRENT
        kind = Decoder if checkpoints.writes_in_batches(self.config, longest) and not is_recurrent else PlainDecoder
        return kind(self.network, self.tokenizer, Sampling(0, 1, 0)).log_likelihoods(pairs)


def answer_by_likelihood(request: Request, totals: Sequence[float]) -> str:
    """The option with the highest log-likelihood: by default for each character, as lm-eval's acc_norm has it.

    On a scale, it is the mean of the numbers, each weighted by its likelihood. `totals` follow the sorted options.
    """
    options = sorted(request.choices)  # A tie must not depend on the order in which the options were shuffled.
    if request.params.get("expected"):
        return f"{fmean(map(float, options), [math.exp(total - max(totals)) for total in totals]):.4f}"
    lengths = [len(option) if request.params.get("per_character", True) else 1 for option in options]
    return options[max(range(len(options)), key=lambda at: totals[at] / lengths[at])]


def _split_endings(tokenizer: Any, prompt: str, endings: Sequence[str]) -> list["Continuation"]:
    """For each ending, the tokens that are given and those that are scored.

    The prompt, a space and the ending are tokenised as one text, since a tokenizer may put a mark before every
    text. A token that spans the boundary is scored with the ending.
    """
    texts = [prompt, *(f"{prompt} {ending}" for ending in endings)]
    alone, *wholes = tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
    marked = list(tokenizer(prompt, verbose=False)["input_ids"])
    before = next((marked[:at] for at in range(len(marked)) if marked[at : at + len(alone)] == alone), [])
    parts = []
    for whole in wholes:
        shared = next((at for at, (a, b) in enumerate(zip(alone, whole, strict=False)) if a != b), len(alone))
        tokens = before + whole
        cut = max(1, min(len(before) + shared, len(tokens) - 1))
        parts.append((tokens[:cut], tokens[cut:]))
    return parts


def _splits_like_separate_texts(tokenizer: Any) -> bool:
    """Whether a prompt and an ending get the same tokens apart as together, as they do with GPT-2's tokenizer."""
    return all(
        _split_endings(tokenizer, prompt, [ending])
        == [(tokenizer.encode(prompt), tokenizer.encode(f" {ending}", add_special_tokens=False))]
        for prompt, ending in _SAMPLES
    )
