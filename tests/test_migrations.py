"""Stores of every format open whole. A fixture of a released format is never written again."""

import gzip
import json
from pathlib import Path

import pytest

from tests.helpers import (
    ROOT,
    STORE,
)


def test_a_store_of_format_1_opens_whole(cli, server):
    """The fixture is never written again: every later version must read it."""
    STORE.parent.mkdir()
    STORE.write_bytes(gzip.decompress((ROOT / "tests/fixtures/store-format-1.sqlite.gz").read_bytes()))
    runs = {run["name"]: run for run in cli("list", "--json").json["runs"]}
    assert runs["api"]["scores"]["rouge_l"]["value"] == pytest.approx(200 / 3)
    assert cli("export", "api", "--output", "out.jsonl", "--json").json["rows"] == 4
    assert "acorn flour" in json.loads(Path("out.jsonl").read_text().splitlines()[0])["prompt"][-1]["content"]
    assert cli("export", "probe", "--output", "out.csv", "--json").json["rows"] == 10
    status = cli("annotate", "status", "--json").json
    assert (status["votes"]["cast"], status["runs"][0]["human"]["value"], status["runs"][0]["judge"]["value"]) == (
        2,
        50,
        100,
    )
    sections = cli("report", "--output", "site", "--json").json["sections"]
    assert sorted(name.partition("-")[0] for name in sections) == ["human", "overlap", "probe"]
    # The same command still finds every stored answer.
    plan = cli(
        *server.command(), "--base-url", "http://127.0.0.1:18999/v1", "--limit", 2, "--samples", 2, "--dry-run"
    ).json
    assert (plan["run"], plan["requests"]["to_buy"]) == (runs["api"]["run"], 0)
