"""The named data sets: their manifests, downloads and audits."""

import functools
import hashlib
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness import HarnessError, InputError, Options, load_compounds
from harness.core.plugins import load_task
from harness.data.manifests import Manifest, Source, manifests

CONTENT = b"nc\nolive oil\n"


@pytest.fixture
def hosted(tmp_path):
    (tmp_path / "site").mkdir()
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        source = Source("f.csv", f"http://127.0.0.1:{site.server_port}/f.csv", hashlib.sha256(CONTENT).hexdigest())
        yield Manifest("set", "", "compounds", "", "", {"test": source}, stand_in="starter")
        site.shutdown()


def test_download_once_and_again_if_damaged(hosted):
    Path("site/f.csv").write_bytes(CONTENT)
    hosted.fetch("test").write_bytes(b"damaged")
    assert hosted.fetch("test").read_bytes() == CONTENT
    Path("site/f.csv").unlink()
    assert hosted.fetch("test").read_bytes() == CONTENT


@pytest.mark.parametrize("served", [None, b"other bytes"])
def test_failed_download_says_what_to_do(hosted, served):
    if served:
        Path("site/f.csv").write_bytes(served)
    with pytest.raises(HarnessError) as caught:
        hosted.fetch("test")
    for part in (
        hosted.files["test"].url,
        "cache/data/set/f.csv",
        "$HARNESS_DATA/set/f.csv",
        "--data starter",
    ):
        assert part in str(caught.value)
    assert hosted.find("test") is None


def test_a_changed_local_copy_is_refused(hosted, monkeypatch):
    monkeypatch.setenv("HARNESS_DATA", "mine")
    Path("mine/set").mkdir(parents=True)
    Path("mine/set/f.csv").write_bytes(CONTENT + b"x")
    with pytest.raises(InputError, match="not the published file"):
        hosted.fetch("test")


def test_manifests_match_the_pinned_sources(shared):
    pinned = (shared / "data/SOURCES.tsv").read_text()
    for manifest in manifests().values():
        for source in filter(lambda source: source.url, manifest.files.values()):
            assert f"{manifest.name}/{source.name}\t{source.url}\t{source.sha256}\t{source.bytes}\t" in pinned


def test_audit_of_the_authors_data(cli, shared):
    [nci] = cli("data", "audit", "nci", "--json").json["sets"]
    sizes = {split: (size["compounds"], size["references"]) for split, size in nci["splits"].items()}
    assert sizes == {"train": (160, 5441), "dev": (28, 1469), "test": (110, 4820)}
    assert nci["splits"]["test"]["duplicates"] == 49
    assert nci["leaks"] == [{"splits": ["train", "test"], "compounds": ["share holding"]}]
    assert len(load_compounds("ncc").items) == 105


def test_listing_downloads_nothing(cli):
    assert "harness data fetch nci" in cli("data").out
    assert not Path("cache").exists()


def test_starter_set(cli):
    [starter] = cli("data", "audit", "starter", "--json").json["sets"]
    assert [size["compounds"] for size in starter["splits"].values()] == [30, 10, 30]
    assert not starter["leaks"]
    assert all(len(set(i.references)) >= 5 for s in starter["splits"] for i in load_compounds("starter", s).items)


def test_starter_shares_no_compound_with_the_real_sets(shared):
    def compounds(*names):
        return {
            i.input for name in names for split in manifests()[name].files for i in load_compounds(name, split).items
        }

    assert not compounds("starter", "starter-novel") & compounds("nci", "ncc")


def test_sizes_of_the_real_sets(shared):
    def size(task, data, split="test"):
        items = load_task(task, Options()).load(data, split).items
        return len(items), sum(len(item.references) for item in items)

    assert [size("relations", f"relations-{language}")[0] for language in ("en", "zh")] == [668, 176]
    assert [size("nci", "semeval2013", split) for split in ("train", "test")] == [(174, 4256), (181, 8190)]
    assert [size("scan", data)[1] for data in ("jump", "length")] == [7706, 3920]
    assert size("cogs", "cogs") == (3000, 3000)
