"""One command for each kind of stored record. It uses the command line alone, so every release can play it."""

import json
import os
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from harness.cli.main import app
from tests.helpers import read_csv, sql, write_csv
from tests.scripted import Scripted, question, reply

URL = "http://127.0.0.1:18999/v1"
"""An endpoint is part of a run's id, so it must not change. The scripted server answers for it as a proxy."""
FIRST_LINE = ("--set", "reader=first-line")
"""The reader of the runs in the stores of formats 1 and 2."""
OLD_STORES = ["store-format-1-scenario", "store-format-2-scenario"]
STORED = {
    "items": "id, input, refs, meta",
    "prompts": "id, prompt",
    "answers": "request, take, model, prompt, params, position, text, finish, prompt_tokens, completion_tokens",
    "runs": "id, family, take, name, task, model, spec",
    "run_items": "run, position, item, wanted",
    "samples": "run, item, position, raw, text, outcome, request, suspect",
    "scores": "run, name, round(value, 8), per_item, aggregator, matches, lower_is_better, coverage_of, part_of",
    "studies": "id, name, design",
    "votes": "study, question, unit, input, text, human, action, answer, source",
    "ngram_lists": "id, tokens",
    "datasets": "hash",
}
"""What every version stores alike. That leaves out times, paths, versions and compressed data."""

PROBE = """
from harness import Dataset, Item, Probe


class Lengths(Probe):
    name = "lengths"
    settings = {"unit": "letters"}

    def load(self, data, split):
        return Dataset.of("words", split, [Item(word, (), {"rating": n}) for n, word in enumerate(WORDS)])

    def corpus(self, dataset):
        return ["starter"]

    def measure(self, dataset, embedder, findings):
        found = embedder.contexts(WORDS, count=2)
        findings.score("spearman", {i.id: (len(i.input), i.meta["rating"]) for i in dataset.items}, "spearman")
        findings.details["contexts"] = {word: len(spans) for word, spans in found.items()}
        findings.text.append("Longer words come later.")
        findings.table("Lengths", ["Word", "Letters"], [(word, len(word)) for word in WORDS])
        findings.figure("lines", "Lengths", "rank", "letters", series={"all": ([0, 1], [3, 4])})
        findings.records += [{"word": word, "letters": len(word)} for word in WORDS]


WORDS = ["dog", "lake", "horse", "keyboard", "zebu", "grandmother", "ox", "bicycle", "planet"]
TASK = Lengths
"""

METRIC = """
from harness import Metric


class Gap(Metric):
    name = "gap"
    signature = "gap|v:1"
    lower_is_better = True

    def pair(self, output, reference):
        return min(1.0, abs(len(output) - len(reference)) / 20)


METRIC = Gap
"""


def answer(body):
    if body["model"] == "judge":
        return reply("No." if "number 0" in question(body) else "Yes")
    number = body["seed"] % 7
    if number == 4:
        return reply(None, refusal="I cannot")
    if number == 5:
        return reply("flour that is made", "length")
    return reply(f"<think>hm</think>\nA: thing of number {number}\nIt is common.")


@contextmanager
def endpoint():
    with Scripted() as server:
        server.script = answer
        with mock.patch.dict(os.environ, http_proxy=server.url.removesuffix("/v1"), no_proxy=""):
            yield server


def harness(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return {"exit": result.exit_code, **json.loads(result.stdout)}


def write_inputs():
    Path("lengths.py").write_text(PROBE)
    Path("gap.py").write_text(METRIC)
    Path("encoder").mkdir()
    Path("encoder/config.json").write_text('{"num_hidden_layers": 2}')
    write_csv("data.csv", [("olive oil", "oil of olives"), ("olive oil", "oil from olives"), ("moon dust", "")])
    write_csv("mine.csv", [("olive oil", "oil made of olives"), ("moon dust", ""), ("cat flap", "flap for cats")])
    write_csv("part.csv", [("olive oil", "oil")])
    Path("corpus.txt").write_text("a thing of number 1\nflour that is made of acorns\n")


def vote(study, answer):
    Path("sheet.csv").unlink(missing_ok=True)
    harness("annotate", "export", study, "--output", "sheet.csv")
    rows = [(row["id"], answer(row)) for row in read_csv("sheet.csv")]
    return harness("annotate", "import", study, write_csv("votes.csv", rows, ("id", "annotator ann")))


def play(*reader):
    """The JSON of each command, played in the current folder. `reader` holds flags for the models' runs."""
    write_inputs()
    api = ("run", "--task", "nci", "--data", "starter", "--model", "openai:m", "--base-url", URL, "--samples", 2)
    api += ("--metrics", "rouge_l,gap.py", "--concurrency", 1, *reader)
    api += ("--set", "max_tokens=2048")  # This is the default, but it leaves the replies that are cut as they are.
    file = ("score", "--task", "nci", "--data", "data.csv", "--metrics", "rouge_l", "--predictions")
    out = {}
    out["generated"] = harness(*api, "--name", "api")
    out["limited"] = harness(*api, "--limit", 3, "--seed", 1, "--set", "temperature=0.5", "--name", "limited")
    out["dry run"] = harness(*api, "--seed", 1, "--shots", 1, "--dry-run")
    out["judged"] = harness(*api, "--task", "ncc", "--limit", 4, "--judge", "openai:judge", "--name", "novel")
    out["baseline"] = harness(*api[:5], "--model", "baseline:frequent", "--metrics", "rouge_l", "--name", "frames")
    out["file"] = harness(*file, "mine.csv", "--verify")
    out["incomplete file"] = harness(*file, "part.csv")
    out["probe"] = harness("run", "--task", "lengths.py", "--model", "encoder", "--name", "probe")

    create = ("annotate", "create", "--votes", 1, "--compounds", 4)
    out["writing study"] = harness(*create, "--write", "--task", "nci", "--data", "starter", "--name", "writing")
    vote("writing", lambda row: " of ".join(row["compound"].split()[::-1]))
    out["written"] = harness("annotate", "collect", "writing", "--metrics", "rouge_l")
    out["judging study"] = harness(*create, "api", "frames", "--checks", 2, "--name", "judging")
    vote("judging", lambda row: "no" if "number 1" in row["paraphrase"] else "yes")

    out["judge"] = harness("annotate", "judge", "api", "--model", "openai:judge", "--base-url", URL)
    out["writing status"] = harness("annotate", "status", "writing")
    out["overlap"] = harness("overlap", "limited", "--corpus", "corpus.txt")
    harness("export", "novel", "--output", "out.jsonl")
    out["export"] = json.loads(Path("out.jsonl").read_text().splitlines()[0])
    return steady(out)


def views():
    """The JSON of each command that only reads what `play` has stored."""
    out = {"list": harness("list"), "show": harness("show", "limited")}
    out["status"] = harness("annotate", "status", "judging")
    out["compare"] = harness("compare", "api", "frames", "--top", 2)
    out["report"] = harness("report", "--output", "site")
    return steady(out)


def stored():
    """The number of rows in each part of the store, and their hash."""
    found = {}
    for table, columns in STORED.items():
        # The list of phrases is an addition, which CHANGELOG.md names. The released lists must keep their ids.
        rows = sorted(repr(row) for row in sql(f"SELECT {columns} FROM {table}") if "folded phrases" not in row)
        found[table] = {"rows": len(rows), "sha256": sha256("".join(rows).encode()).hexdigest()}
    return found


def play_local():
    """What decides the requests of a local model, which must keep finding its stored answers."""
    options = {"correct": {"label": "FOR", "paraphrase": "bed for dogs"}, "incorrect": [{"paraphrase": "bed of dogs"}]}
    Path("choices.json").write_text(json.dumps([{"compound": "dog bed", **options}]))
    small = ("run", "--model", "distilbert/distilgpt2", "--limit", 1, "--samples", 1)
    limit = ("--set", "max_tokens=64")
    choice = (*small, "--task", "relations", "--data", "choices.json")
    out = {"likelihood plan": harness(*choice, "--dry-run"), "likelihood": harness(*choice)}
    out["plan"] = harness(*small, "--task", "ncc", "--data", "starter", "--shots", 1, "--dry-run", *limit)
    out["judge"] = harness("annotate", "judge", out["likelihood"]["run"], "--model", "google/flan-t5-small")
    return steady(out)


def steady(value, key=""):
    """JSON without what changes from one machine or moment to the next: times, paths and libraries' versions."""
    if key in ("created", "index") and isinstance(value, str):
        return key
    if key == "versions":
        return sorted(value)
    if isinstance(value, dict):
        return {name: steady(each, name) for name, each in value.items() if name != "later_versions"}
    if isinstance(value, list):
        return [steady(each) for each in value]
    return round(value, 8) if isinstance(value, float) else value
