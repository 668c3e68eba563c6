"""The three kinds of question that a study can ask, and the items whose answer is known: checks and practice."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import regex

from harness.core.errors import InputError
from harness.core.options import Read, ReadOptions
from harness.core.paths import content
from harness.core.records import CONTEXT
from harness.core.text import has_chinese, match_key, tidy
from harness.store.studies import Study, Unit
from harness.tables.files import read_text
from harness.tables.reader import read_table

LOST_CHARACTERS = "The file seems to have lost its characters when it was saved. Save it as xlsx, or as CSV UTF-8"
_CHINESE = {
    "Yes": "是",
    "No": "否",
    "A is better": "A 更好",
    "B is better": "B 更好",
    "Neither is better": "不相上下",
    "Compound": "复合词",
    "Context": "语境",
    "Paraphrase": "释义",
    "Paraphrase A": "释义 A",
    "Paraphrase B": "释义 B",
}
_SPELLINGS = {
    "yes": ("y", "true", "1", "1.0", "1,0", "acceptable", "是的", "对", "可以", "可以接受", "可接受"),
    "no": ("n", "false", "0", "0.0", "0,0", "unacceptable", "不是", "不", "不对", "错", "不可以", "不可接受"),
    "a": ("paraphrase a", "释义 a"),
    "b": ("paraphrase b", "释义 b"),
    "tie": ("t", "=", "equal", "same", "both", "neither", "draw", "平", "平局", "一样", "一样好", "差不多"),
}
"""What people type for each option, beside the option itself and its labels."""
_SKIP = ("skip", "skipped", "跳过")
_ARTICLES = ("a", "an", "the")
_NO_ANSWER = ("na", "n/a", "#n/a", "<na>", "nan", "null", "-", "–", "—")


@dataclass(frozen=True)
class Question:
    kind: str
    """The name that a study stores, and that the question's TOML file uses."""
    stem: str
    """The name of the question's files in annotation/: its wording, its guidelines and its practice items."""
    fields: tuple[str, ...]
    """The names of the texts that an annotator sees."""
    sheet_hints: Mapping[str, str]
    """How to fill in a spreadsheet, by language."""
    seconds: int
    """The time that one answer is assumed to take, for estimates."""
    quota: int
    """The items that a crowd's participant gets by default."""
    least_seconds: float = 1
    """A median time below this sends a participant to review, unless the user sets another."""
    options: Mapping[str, str] = field(default_factory=dict)
    """The answers to choose from, each with its label. There are none if the answer is free text."""
    checks_file: str = ""

    def texts(self, unit: Unit) -> dict[str, str]:
        """What an annotator sees of a unit, by field."""
        texts = {"compound": unit.input, CONTEXT: unit.context, "paraphrase_b": unit.other}
        return {name: texts.get(name, unit.text) for name in self.fields}

    def titles(self, language: str) -> dict[str, str]:
        return {name: _in(language, name.replace("_", " ").title()) for name in self.fields}

    def labels(self, language: str) -> dict[str, str]:
        return {answer: _in(language, label) for answer, label in self.options.items()}

    def accepts(self, answer: str, unit: Unit) -> bool:
        return answer in self.options if self.options else _is_paraphrase(answer, unit.input)

    def is_blank(self, typed: str) -> bool:
        """Whether a cell of a sheet gives no answer. Free text may well be "NA"."""
        return not typed.strip() or (bool(self.options) and match_key(typed) in _NO_ANSWER)

    def option_for(self, typed: str) -> str | None:
        """The option that these words stand for, if any."""
        for answer, label in self.options.items():
            known = (answer, label, _CHINESE[label], *_SPELLINGS[answer])
            if _word(typed).replace(" ", "") in {_word(each).replace(" ", "") for each in known}:
                return answer
        return None

    def typed_answer(self, typed: str, where: str, language: str = "en") -> str:
        """The answer that a cell of a sheet gives. `where` names the cell in an error."""
        if answer := self.option_for(typed):
            return answer
        if self.options:
            *most, last = self.options
            advice = f". {LOST_CHARACTERS}" if language == "zh" and not typed.strip("?\ufffd ") else ""
            raise InputError(f"{where}: expected {', '.join(most)} or {last}, found {typed!r}{advice}")
        has_words = has_chinese(typed) if language == "zh" else any(map(str.isalnum, typed))
        if "??" in typed.replace("\ufffd", "?") and not has_words:
            raise InputError(f"{where}: {typed!r} is no paraphrase. {LOST_CHARACTERS}. For no answer, type skip")
        return tidy(typed)


ACCEPTABILITY = Question(
    kind="judge",
    stem="acceptability",
    fields=("compound", "paraphrase"),
    sheet_hints={"en": "Type yes, no or skip in your column.", "zh": "请在你的那一列填写“是”“否”或“跳过”。"},
    seconds=6,
    quota=60,
    options={"yes": "Yes", "no": "No"},
    checks_file="checks.csv",
)
PREFERENCE = Question(
    kind="prefer",
    stem="preference",
    fields=("compound", "paraphrase_a", "paraphrase_b"),
    sheet_hints={"en": "Type A, B, tie or skip in your column.", "zh": "请在你的那一列填写“A”“B”“平局”或“跳过”。"},
    seconds=10,
    quota=40,
    options={"a": "A is better", "b": "B is better", "tie": "Neither is better"},
    checks_file="preference-checks.csv",
)
WRITING = Question(
    kind="write",
    stem="writing",
    fields=("compound",),
    sheet_hints={"en": "Type the meaning, or skip, in your column.", "zh": "请在你的那一列填写释义或“跳过”。"},
    seconds=25,
    quota=20,
    least_seconds=3,
)
_BY_KIND = {question.kind: question for question in (ACCEPTABILITY, PREFERENCE, WRITING)}


def question_of(study: Study) -> Question:
    question = _BY_KIND[study.kind]
    return replace(question, fields=("compound", CONTEXT, *question.fields[1:])) if study.has_contexts else question


def shipped(name: str, language: str) -> Path:
    """A file in annotation/, in this language if it has been translated."""
    path = content("annotation") / name
    translated = path.with_stem(f"{path.stem}-{language}")
    return translated if translated.exists() else path


def read_prose(path: Path) -> str:
    """A text for annotators, such as guidelines."""
    return re.sub(r"\r\n?", "\n", read_text(path, ReadOptions()).content).strip()


def read_known_answers(question: Question, path: Path, read: Read = None) -> list[tuple[Unit, str]]:
    """A table with the question's fields, `answer`, and perhaps `context` and `feedback`, which only practice shows."""
    table = read_table(path, ["compound"], read=read)
    columns = [table.input_column("compound"), *(table.column(name) for name in question.fields[1:] if name != CONTEXT)]
    answer = table.column("answer")
    for name in table.matching(f"{CONTEXT}|feedback"):
        table.take(name, [name])
    known = []
    for row in table.rows:
        texts = [tidy(row.text(column)) for column in columns]
        if not all(texts) or not row.text(answer).strip():
            raise InputError(f"{row.where}: each of {table.shown([*columns, answer])} must be filled in")
        compound, text, other = (*texts, "", "")[:3]
        unit = Unit(compound, text, question.typed_answer(row.text(answer), row.where), other, tidy(row.text(CONTEXT)))
        known.append((unit, tidy(row.text("feedback"))))
    table.report(len(known))
    return known


def balanced(checks: Sequence[Unit]) -> list[Unit]:
    """Checks in an order whose every start has each answer about equally often, so that one fixed answer fails."""
    turn, so_far = {}, Counter[str]()
    for unit in checks:
        turn[unit.id] = so_far[unit.expected]
        so_far[unit.expected] += 1
    return sorted(checks, key=lambda unit: turn[unit.id])


def words_in(text: str) -> list[str]:
    """The words of a text, without what cannot be seen. Each Chinese character counts as one."""
    shown = regex.sub(r"\p{Default_Ignorable_Code_Point}", "", unicodedata.normalize("NFKC", text).casefold())
    return list(regex.findall(r"(?V1)\p{Han}|[[\p{L}\p{M}]--\p{Han}]+", shown))


def is_skip(typed: str) -> bool:
    return _word(typed) in _SKIP


def _is_paraphrase(answer: str, compound: str) -> bool:
    """A paraphrase has at least one word that is neither an article nor one of the compound's own."""
    words, own = words_in(answer), words_in(compound)
    known = {*_ARTICLES, *(word + end for word in (*own, "".join(own)) for end in ("", "s", "es"))}
    has_news = any(word not in known and (has_chinese(word) or len(set(word)) > 1) for word in words)
    return has_news and len(set("".join(words))) > 1 and not is_skip(answer)


def _in(language: str, english: str) -> str:
    return _CHINESE[english] if language == "zh" else english


def _word(typed: str) -> str:
    return match_key(unicodedata.normalize("NFKC", typed)).rstrip(".。!")
