"""A local model's answers are stored as they end, while others in the batch go on."""

import os
import signal
import threading

import pytest

from harness import HarnessError
from harness.local.chat import Draft
from harness.models import executor
from tests.helpers import sql, wait_until, write_csv
from tests.tiny import tiny_folder


def stored():
    return sql("SELECT count(*) FROM answers")[0][0]


@pytest.fixture
def looping(monkeypatch):
    """Runs three items in one batch. Two end at their second token, and `meanwhile` is called as the third goes on."""
    write_csv("three.csv", [(f"{word} pin", "pin") for word in ("hat", "tie", "hair")])
    command = ("run", "--task", "nci", "--data", "three.csv", "--shots", 0, "--samples", 1, "--metrics", "none")
    command += ("--model", tiny_folder("llama"), "--set", "max_tokens=12", "--set", "temperature=0", "--json")

    def start(meanwhile):
        drafts = []

        def watch(draft, tokens):
            drafts.extend([] if draft in drafts else [draft])
            if drafts.index(draft) in (1, 2) and len(tokens) == 2:
                return "stop"
            if len(tokens) == 5 and len(drafts) == 3:
                meanwhile()
            return "length" if len(tokens) == 12 else None

        monkeypatch.setattr(Draft, "__call__", watch)
        return command

    return start


def test_answers_and_progress_appear_before_the_batch_has_ended(cli, looping, monkeypatch):
    shown, usual = threading.Event(), executor.progress

    def watched(*arguments, **more):
        bar = usual(*arguments, **more)
        bar.update = lambda count: "tokens written" in (bar.postfix or "") and shown.set()
        return bar

    monkeypatch.setattr(executor, "progress", watched)
    done = cli(*looping(lambda: wait_until(lambda: stored() == 2 and shown.is_set(), 30)))
    assert (stored(), done.json["counts"]["truncated"]) == (3, 1)


def test_a_fault_keeps_the_answers_that_had_ended(cli, looping):
    def fail():
        raise HarnessError("out of memory")

    command = looping(fail)
    assert "out of memory" in cli(*command, code=1).err
    assert stored() == 2
    assert cli(*command).json["complete"] and stored() == 3


def test_an_interruption_does_not_wait_for_a_loop(cli, looping, monkeypatch):
    halted, usual = threading.Event(), executor.Executor._halt
    monkeypatch.setattr(executor.Executor, "_halt", lambda self, cause: (usual(self, cause), halted.set()))
    cli(*looping(lambda: (os.kill(os.getpid(), signal.SIGINT), halted.wait(30))), code=1)
    assert stored() == 2
