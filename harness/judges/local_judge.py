"""`--judge local`: a screen that needs no key. docs/judges.md explains and measures it."""

from collections.abc import Sequence
from typing import Any

from harness.core.extras import require
from harness.core.languages import require_english
from harness.core.options import Options
from harness.core.records import digest
from harness.core.signatures import Signature
from harness.core.stats import exact_mean
from harness.judges.interface import Cases, Judge, JudgeEstimate, Verdicts, record
from harness.local.measuring import MeasuringNetwork
from harness.metrics.phrases import Phrase, WordLists, nouns_of
from harness.reading.verdicts import NO, UNCLEAR, YES
from harness.store.votes import UNCLEAR_LEFT_OUT
from harness.store.workspace import Workspace

LOCAL_JUDGE = "local"
_MODEL = "google/flan-t5-large"
_NAME = f"{LOCAL_JUDGE} ({_MODEL})"
_VERSION = 2
"""Raise it with any change here, or in metrics/phrases.py, that could alter a verdict."""
_SENSIBLE = 'Phrase: "{compound}"\nDefinition: {text}\nIs this a sensible definition of the phrase? Answer yes or no.'
_RELATES = (
    'Definition of "{compound}": {text}\n'
    'Does this definition say how the {head} is related to "{modifier}"? Answer yes or no.'
)
_ANOTHER_JUDGE = "Name a model that knows the language, as in --judge hf:Qwen/Qwen2.5-7B-Instruct"
_FOILS = (("kitchen", "table"), ("glass", "harbour"), ("winter", "engine"))
# These three are in log-odds. They were set on the dev half of li2022, and on the contrast set.
_WEIGHT_OF_RELATES, _THRESHOLD, _LEAST_LEAD = 0.5, 0.8, 0.25


def judge_note(signature: str) -> str:
    """What must be said wherever a score with this signature is shown."""
    if _NAME not in signature:
        return ""
    return "The local judge is a screen, and no stand-in for people. `harness validate --judge local` measures it."


class LocalJudge(Judge):
    name = _NAME

    def __init__(self, options: Options) -> None:
        require("local", "the local judge")
        device = options.get("device", str)
        self._network = MeasuringNetwork(_MODEL, "AutoModelForSeq2SeqLM", "judge", _log_odds_of_yes, device)
        self._lists = WordLists(device)

    def signature(self, language: str) -> str:
        require_english("the local judge", language, _ANOTHER_JUDGE)
        settings = digest(self._network.label, self._lists.network.label, _VERSION, length=10)
        return str(Signature.of_judge(self.name, settings, "screen", UNCLEAR_LEFT_OUT))

    def estimate(self, store: Workspace, cases: Cases) -> JudgeEstimate:
        self.signature(cases.language)
        return JudgeEstimate()

    def verdicts(self, store: Workspace, cases: Cases, concurrency: int | None) -> Verdicts:
        """A paraphrase that is too long for the model is unclear."""
        signature = self.signature(cases.language)
        phrases = {unit.id: Phrase(item, unit.text) for unit, item in cases.items.items()}
        chances = dict(zip(phrases, self._chances([*phrases.values()]), strict=True))
        strengths = {unit: chance for unit, chance in chances.items() if chance is not None}
        likely = [unit for unit, strength in strengths.items() if strength > 0.5]
        for unit, is_specific in zip(likely, self._beat_foils([phrases[unit] for unit in likely]), strict=True):
            if not is_specific:
                strengths[unit] /= 2
        answers = dict.fromkeys(phrases, UNCLEAR)
        answers |= {unit: YES if strength > 0.5 else NO for unit, strength in strengths.items()}
        verdicts = Verdicts(signature, answers, strengths)
        record(store, verdicts, cases, _SENSIBLE, dict.fromkeys(answers, LOCAL_JUDGE))
        return verdicts

    def _chances(self, phrases: Sequence[Phrase]) -> list[float | None]:
        """How likely people are to accept each phrase. None if the model could not read all of it."""
        from scipy.special import expit  # It is slow to import, and the report loads this file too.

        found = self._network.measure([_asked(each, phrase) for phrase in phrases for each in (_SENSIBLE, _RELATES)])
        return [
            None
            if sensible.was_cut or relates.was_cut
            else float(expit(sensible.values[0] + _WEIGHT_OF_RELATES * relates.values[0] - _THRESHOLD))
            for sensible, relates in zip(found[::2], found[1::2], strict=True)
        ]

    def _beat_foils(self, phrases: Sequence[Phrase]) -> list[bool]:
        """Whether each phrase gains more over the template for its own compound than for the foils, on average.

        The model says yes to anything that sounds like a definition, and such a phrase fits the foils as well. A phrase
        that states nothing beats none.
        """
        lists = self._lists.among(phrases)
        groups = [[] if phrase.is_empty or phrase.text in lists else _with_foils(phrase) for phrase in phrases]
        asked = [(each,) for group in groups for pair in group for each in pair]
        odds = {text: each.values[0] for (text,), each in zip(asked, self._network.measure(asked), strict=True)}
        gains = [[odds[own] - odds[template] for own, template in group] for group in groups]
        return [bool(gain) and gain[0] - exact_mean(gain[1:]) > _LEAST_LEAD for gain in gains]


def _asked(question: str, phrase: Phrase) -> tuple[str]:
    item, (modifier, head) = phrase.item, nouns_of(phrase.item)
    context = f"Context: {item.context}\n" if item.context else ""
    return (context + question.format(compound=item.input, text=phrase.text, modifier=modifier, head=head),)


def _with_foils(phrase: Phrase) -> list[list[str]]:
    """For the phrase's own compound and then for each foil, the questions about the phrase and about the template."""
    own = (phrase.item.input, phrase.text, nouns_of(phrase.item))
    foils = [(" ".join(nouns), phrase.about(*nouns), nouns) for nouns in _FOILS]
    return [
        [_SENSIBLE.format(compound=compound, text=each) for each in (text, f"{head} of {modifier}")]
        for compound, text, (modifier, head) in (own, *foils)
    ]


def _log_odds_of_yes(network: Any, tokenizer: Any, batch: dict[str, Any]) -> Any:
    start = batch["input_ids"].new_full((len(batch["input_ids"]), 1), network.config.decoder_start_token_id)
    logits = network(**batch, decoder_input_ids=start, use_cache=False).logits[:, 0]
    yes, no = (
        logits[:, tokenizer.convert_tokens_to_ids([f"▁{word}", f"▁{word.title()}"])].logsumexp(dim=1)
        for word in (YES, NO)
    )
    return yes - no
