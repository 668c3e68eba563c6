"""An import must not change which run a command gives, nor an archive which runs are one system."""

import shutil

import harness
from tests.reports import unsaved_figures  # noqa: F401
from tests.scripted import reply

SMALL = ("--limit", 4, "--samples", 1)


def test_their_fresh_take_does_not_replace_our_run(cli, ask, server):
    ours = ask(*SMALL).json["run"]
    shutil.copytree("workspace", "theirs")
    server.script = lambda body: reply("another thing")
    theirs = ask(*SMALL, "--fresh", "--workspace", "theirs").json["run"]
    assert "their --fresh take" in cli("import", "theirs").err
    assert harness.load_run(theirs).complete
    assert (ask(*SMALL).json["run"], len(server.requests)) == (ours, 8)
    assert ask(*SMALL, "--fresh").json["run"] not in (ours, theirs)


def test_no_command_continues_their_conflicting_run(cli, ask, server):
    ask("--limit", 2, "--samples", 1)
    server.script = lambda body: reply("another thing")
    ask(*SMALL, "--workspace", "theirs")
    cli("import", "theirs", "--keep-both")
    assert "imported 1" in cli("list").out
    assert ask(*SMALL).json["settings"]["take"] == 0


def test_a_shortened_path_never_becomes_another_models_name(cli, ask):
    for model, seed in (("/home/ann/best", 0), ("/home/ann/best", 1), ("best", 0)):
        ask(*SMALL, "--model", f"openai:{model}", "--seed", seed)
    cli("archive", "--anonymise", "--output", "all.zip")
    cli("import", "all.zip", "--workspace", "theirs")
    [table] = harness.write_report("site", workspace="theirs").tables
    seeds = {row["model"]: row["seeds"] for row in table["unranked"]}
    assert (seeds["openai:best"], seeds["openai:best~2"]) == ([0], [0, 1])
