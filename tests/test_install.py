"""The base install: what it brings, what it runs away from the checkout, and how it asks for an extra."""

import json
import math
import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
import zipfile
from functools import cache
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.core import extras, stats
from tests.helpers import ROOT, SHARED, free_port, read_csv, restore, write_csv
from tests.scripted import question, reply
from tests.sweeps import grid
from tests.voting import call

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
MOST_BYTES = 500_000_000
NCI = ("run", "--task", "nci", "--data", "starter", "--samples", 1)
NEED_AN_EXTRA = [
    ("local", (*NCI, "--model", "hf:distilbert/distilgpt2")),
    ("local", (*NCI, "--model", "openai:new", "--metrics", "meaning")),
    ("local", (*NCI, "--model", "openai:new", "--judge", "local")),
    ("local", ("run", "--task", "compositionality", "--data", "starter", "--model", "distilbert/distilgpt2")),
    ("local", ("train", "--task", "nci", "--data", "starter", "--model", "google-t5/t5-small", "--output", "t5")),
    ("corpus", ("overlap", "mine", "--corpus", "starter")),
    ("corpus", ("novel", "--candidates", "candidates.txt", "--corpus", "starter", "--output", "novel.csv")),
]
FRAMES = "import harness; print(len(harness.runs_frame()), len(harness.samples_frame('mine')), harness.__file__)"


def output(*command, **options):
    ended = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@cache
def brought_by(*requirements):
    """The names of the installed packages that these requirements bring."""
    seen, waiting = set(), [(text, "") for text in requirements]
    while waiting:
        text, extra = waiting.pop()
        wanted = Requirement(text)
        name = canonicalize_name(wanted.name)
        if name != "nc-harness" and (not wanted.marker or wanted.marker.evaluate({"extra": extra})):
            for part in ("", *wanted.extras):
                if (name, part) not in seen:
                    seen.add((name, part))
                    waiting += [(each, part) for each in metadata.requires(name) or ()]
    return {name for name, _ in seen}


def assert_light(packages):
    for package in packages:
        assert canonicalize_name(package.name) not in ("torch", "transformers", "numba", "scipy", "pyarrow")
        # The field License may hold a whole text, which names the licences of a compiler's run-time libraries.
        said = package.metadata
        licences = [*said.get_all("Classifier", []), said.get("License-Expression", ""), said.get("License", "")[:80]]
        assert not re.search("GPL|General Public", " ".join(licences), re.IGNORECASE), package.name


class Install:
    """The command `harness` of another environment, which knows the scripted server as OpenAI's."""

    def __init__(self, server, *command, **variables):
        self.server, self.command = server, command
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        self.environment |= {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "made-up", **variables}
        server.script = lambda body: reply("Yes" if body["model"] == "judge" else "flour that is made of acorns")

    def run(self, *arguments, code=0):
        command = [*self.command, *map(str, arguments)]
        ended = subprocess.run(command, capture_output=True, text=True, env=self.environment)
        assert ended.returncode == code and "Traceback" not in ended.stderr, ended.stdout + ended.stderr
        return ended

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def check_the_default_metrics_and_a_judge(self):
        ended = self.run(*NCI, "--model", "openai:m", "--judge", "openai:judge", "--name", "mine", "--json")
        run = json.loads(ended.stdout)
        assert set(run["scores"]) == {"meteor", "meteor_coverage", "rouge_l", "rouge_l_coverage", "judge"}
        assert run["baselines"]["baseline:template"]["scores"]["meteor"]["value"] > 30
        assert re.search(r"harness rescore \S+ --metrics meaning,bertscore", ended.stderr), ended.stderr
        assert "[local]" in ended.stderr

    def check_the_tasks_against_people(self):
        earlier, self.server.script = (
            self.server.script,
            lambda body: reply("B" if "Which" in question(body) else str(body["seed"] % 5)),
        )
        for task, score in (("novel-relations", "vote_share"), ("meaningfulness", "partial_spearman")):
            assert score in self.json("run", "--task", task, "--data", "starter", "--model", "openai:m")["scores"]
        if (SHARED / "data").is_dir():
            self.environment["HARNESS_DATA"] = str(SHARED / "data")
            tasks = self.json("assess", "--model", "openai:m", "--quick", "--workspace", "assessed")["tasks"]
            assert [name for name, each in tasks.items() if each["left_out"]] == ["nci", "ncc"]
        self.server.script = earlier

    def check_the_refusals(self):
        Path("candidates.txt").write_text("moon spoon\n")
        sent = len(self.server.requests)
        for extra, arguments in NEED_AN_EXTRA:
            assert f"pip install '.[{extra}]'" in self.run(*arguments, code=2).stderr, arguments
        assert len(self.server.requests) == sent

    def check_the_report(self):
        files = self.json("report", "--output", "site")["files"]
        assert {"index.html", "methods.tex", "references.bib"} <= set(files)
        assert any(name.endswith(".pdf") for name in files)


def test_help_imports_nothing_heavy():
    code = "import sys, harness.cli.main; print(*sys.modules)"
    heavy = {"torch", "transformers", "openai", "nltk", "numba", "numpy", "matplotlib"}
    assert not heavy & set(output(sys.executable, "-c", code).split())


def test_the_command_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts/command_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["reference"](), "run scripts/command_reference.py"


@pytest.mark.skipif(
    (sys.platform, sys.version_info[:2]) != ("linux", (3, 11)), reason="other systems need other packages"
)
def test_the_constraints_name_exactly_what_is_installed():
    pinned = {canonicalize_name(line.partition("==")[0]) for line in (ROOT / "constraints.txt").read_text().split()}
    needed = brought_by(*PROJECT["dependencies"], *(each for part in EXTRAS.values() for each in part))
    assert pinned - needed == set()
    assert {name for name in needed - pinned if not re.match("setuptools|nvidia-|cuda-|triton", name)} == set()


def test_each_extra_is_known_by_modules_that_it_brings_and_the_base_does_not():
    assert extras.MODULES.keys() == EXTRAS.keys() - {"all", "dev"} == Requirement(*EXTRAS["all"]).extras
    for extra, modules in extras.MODULES.items():
        packages = {canonicalize_name({"sklearn": "scikit-learn"}.get(name, name)) for name in modules}
        assert packages <= brought_by(*EXTRAS[extra]) - brought_by(*PROJECT["dependencies"])


@pytest.mark.parametrize("freedom", [1, 1.5, 2, 7, 29, 1e3, 1e7, math.inf])
def test_students_t_equals_that_of_scipy_which_the_base_install_lacks(freedom):
    from scipy.special import stdtr, stdtrit

    for t in (0, 1e-3, 0.3, 1.96, 8, 30):
        assert stats.student_p(t, freedom) == pytest.approx(2 * stdtr(freedom, -t), rel=1e-11, abs=0)
    for alpha in (0.05, 1e-3, 1e-8):
        assert stats.student_limit(freedom, alpha) == pytest.approx(-stdtrit(freedom, alpha / 2), rel=1e-9)


@pytest.mark.slow
def test_the_main_job_needs_only_the_base_packages(server, tmp_path):
    """Python starts without its own packages, and finds links to those of the base install."""
    packages = [metadata.distribution(name) for name in brought_by(*PROJECT["dependencies"])]
    assert_light(packages)
    (links := tmp_path / "links").mkdir()
    for package in packages:
        for name in set(re.findall(r"^\w[^/,]*", package.read_text("RECORD"), re.MULTILINE)) - {"__pycache__"}:
            (links / name).symlink_to(package.locate_file(name))
    light = Install(server, sys.executable, "-S", "-m", "harness", PYTHONPATH=f"{ROOT}{os.pathsep}{links}")
    light.check_the_default_metrics_and_a_judge()
    light.check_the_refusals()
    light.check_the_tasks_against_people()
    light.check_the_report()


@pytest.fixture
def install(server, tmp_path):
    """Run `pip install` with these arguments in a new environment, and check what it brings."""
    venv = tmp_path / "venv"

    def new(*arguments):
        light = Install(server, venv / "bin/harness")
        output(sys.executable, "-m", "venv", venv, env=light.environment)
        output(venv / "bin/pip", "install", *arguments, env=light.environment)
        [site] = venv.glob("lib/python*/site-packages")
        assert_light(metadata.distributions(path=[str(site)]))
        assert any(site.glob("pandas/__pycache__/*.pyc"))
        assert sum(max(each.st_size, 512 * each.st_blocks) for each in map(Path.lstat, venv.rglob("*"))) < MOST_BYTES
        return light

    yield new
    shutil.rmtree(venv, ignore_errors=True)


def check_the_headline_command(light):
    run = light.json("run", "--task", "ncc", "--model", "gpt-3.5", "--data", "starter")
    assert run["complete"] and {body["model"] for body in light.server.requests} == {"gpt-3.5-turbo"}


def check_a_study(light):
    light.run("annotate", "create", "mine", "baseline:template", "--compounds", 4, "--votes", 1, "--name", "pilot")
    command = [*light.command, "annotate", "serve", "--annotators", "ann", "--port", str(free_port()), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=light.environment) as page:
        try:
            printed = ""
            while not printed.endswith("\n}\n"):
                printed += page.stdout.readline() or pytest.fail("the page was not served")
            assert call(json.loads(printed)["links"]["ann"])
        finally:
            page.kill()
    light.run("annotate", "export", "--output", "sheet.xlsx")
    light.run("annotate", "export", "--output", "sheet.csv")
    rows = [(row["id"], "yes") for row in read_csv("sheet.csv")]
    light.run("annotate", "import", "pilot", write_csv("votes.csv", rows, ("id", "annotator ann")))
    assert [run["human"]["value"] for run in light.json("annotate", "status")["runs"]] == [100, 100]


@pytest.mark.slow
def test_the_wheel_has_every_file_and_does_all_that_the_base_install_offers(install, server, tmp_path):
    output(sys.executable, "-m", "build", "--outdir", "dist", ROOT)  # This builds the wheel from the sdist.
    [wheel] = Path("dist").glob("*.whl")
    tracked = output(
        "git", "ls-files", "harness", "tasks", "prompts", "corpora", "annotation", "sweeps", cwd=ROOT
    ).split()
    with zipfile.ZipFile(wheel) as packed:
        assert set(tracked) - {name.removeprefix("harness/_content/") for name in packed.namelist()} == set()

    light = install("--constraint", ROOT / "constraints.txt", wheel)
    check_the_headline_command(light)
    light.check_the_default_metrics_and_a_judge()
    light.run(*NCI, "--model", "openai:m", "--metrics", "meteor,rouge_l", "--verify")
    assert light.json("validate", "--data", "starter", "--labels", "contrast", "--metrics", "meteor")["scorers"]
    assert light.json("compare", "mine", "baseline:template")["metrics"]["meteor"]["p_value"] < 0.05
    assert len(light.json("sweep", grid(server, shots=[0, 2], seed=[1, 2]))["groups"]) >= 2
    check_a_study(light)
    assert light.json("export", "mine", "--output", "out.csv")["rows"] == 30
    light.run("archive", "--output", "all.zip")
    light.run("import", "all.zip", "--workspace", "theirs")
    listed = [{run["run"] for run in light.json("list", *more)["runs"]} for more in ((), ("--workspace", "theirs"))]
    assert listed[0] == listed[1]
    runs, samples, place = output(tmp_path / "venv/bin/python", "-c", FRAMES, env=light.environment).split()
    assert (int(runs) > 5, int(samples), Path(place).is_relative_to(tmp_path)) == (True, 30, True)
    light.check_the_tasks_against_people()
    light.check_the_report()
    light.check_the_refusals()
    light.run("plugins")
    restore("store-format-2-scenario", Path("fuller/harness.sqlite"))  # It has a probe and a count in a corpus.
    sections = light.json("report", "--workspace", "fuller", "--output", "other")["sections"]
    assert {"overlap", "probe"} <= {name.partition("-")[0] for name in sections}


@pytest.mark.slow
def test_a_git_url_gives_a_light_install_with_the_newest_packages(install):
    light = install(f"nc-harness @ git+file://localhost{ROOT}")  # An older pip needs a host here.
    check_the_headline_command(light)
    light.check_the_default_metrics_and_a_judge()
    light.check_the_report()
