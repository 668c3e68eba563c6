"""What the shipped tasks import, and what probes, training and corpora do when an extra is not installed."""

import ast
import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

import harness
from harness import InputError
from harness.data.corpus import open_corpus
from harness.data.shards import ShardError
from tests.helpers import ROOT
from tests.shards import lines

LOCAL = ("torch", "transformers", "sklearn", "scipy", "gensim")
CORPUS = ("numba", "datasets", "isal", "backports", "compression")
NEED_LOCAL = ("animacy", "attributes", "relation-classes", "tre")
"""The probes that need the extra even for static vectors."""


@pytest.fixture
def without(monkeypatch):
    def hide(*modules):
        for name in modules:
            monkeypatch.setitem(sys.modules, name, None)

    return hide


@pytest.mark.parametrize("path", sorted((ROOT / "tasks").rglob("*.py")), ids=lambda path: "/".join(path.parts[-2:]))
def test_a_shipped_task_imports_only_public_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            assert not [each.name for each in node.names if each.name.startswith("harness")]
        elif isinstance(node, ast.ImportFrom) and not node.level and node.module.startswith("harness"):
            assert node.module == "harness"
            assert {each.name for each in node.names} <= set(harness.__all__)


def test_loading_the_shipped_tasks_overlap_and_augment_imports_no_large_library():
    script = (
        "import json, sys, harness.overlap.runs, harness.training.new_pairs\n"
        "from harness.core.plugins import shipped_task, shipped_tasks\n"
        "assert all(shipped_task(name).about for name in shipped_tasks())\n"
        "print(json.dumps(list(sys.modules)))"
    )
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert {"huggingface_hub", "pyarrow", "pandas", "matplotlib", "openai", *LOCAL, *CORPUS[:3]}.isdisjoint(loaded)


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("train --task nci --model t5-base --data absent.csv --output out", "local"),
        ("vectors --corpus absent --compounds absent.csv --output out.bin", "local"),
        ("run --task word-similarity --model bert-base-uncased --data absent.csv", "local"),
        *((f"run --task {task} --model static:absent.txt --data absent.csv", "local") for task in NEED_LOCAL),
        ("overlap absent --corpus absent", "corpus"),
        ("novel --candidates absent.csv --corpus absent --output out.csv", "corpus"),
    ],
)
def test_a_command_names_its_extra_before_it_reads_anything(cli, without, command, extra):
    without(*(LOCAL if extra == "local" else CORPUS))
    assert f"needs the extra `{extra}`" in cli(*command.split(), code=2).err
    assert not list(Path().iterdir())


def test_a_cluster_needs_dask(count, without):
    without("distributed")
    assert "--cluster needs the extra `dask`" in count("absent", "a b", more=["--cluster", "nowhere"], code=2).err


def test_plain_and_gzipped_text_need_no_extra_and_other_sources_name_it(without):
    without(*CORPUS, "pyarrow", "huggingface_hub")
    forms = {"a.txt": b"a b\n", "b.txt.gz": gzip.compress(b"a b\n"), "c.jsonl.gz": gzip.compress(lines(["a b"]))}
    for name, data in forms.items():
        Path(name).write_bytes(data)
        assert list(open_corpus(name).shards[0].documents()) == [("a b", None)]
    Path("cut.txt.gz").write_bytes(forms["b.txt.gz"][:-9])
    for name in ("d.txt.zst", "e.parquet", "zstd.txt"):
        Path(name).write_bytes(b"\x28\xb5\x2f\xfd")
    for name in ("d.txt.zst", "e.parquet", "datasets:some", "wikitext-103", "c4"):
        with pytest.raises(InputError, match=f"reading {name} needs the extra `corpus`"):
            open_corpus(name)
    for name, cause in (("zstd.txt", "needs the extra `corpus`"), ("cut.txt.gz", "truncated")):
        with pytest.raises(ShardError, match=cause):
            list(open_corpus(name).shards[0].documents())
