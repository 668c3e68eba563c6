"""A crowd on the real server. Every participant here is simulated, and Prolific is never called."""

import random
import threading
import time
import urllib.error
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path

import pytest

from tests.helpers import ROOT, poor, read_csv, sql, wait_until
from tests.reports import unsaved_figures  # noqa: F401
from tests.voting import call, filled_in, sheet, status, stored

DONE = "http://127.0.0.1:9/submissions/complete?cc=CODE"
CROWD = ("--crowd", "prolific", "--completion-url", DONE)
KEY = {row["paraphrase"]: row["answer"] for row in read_csv(ROOT / "annotation/checks.csv")}


class Person:
    """One browser, with its cookie."""

    def __init__(self, link, participant):
        self.link, self.name = filled_in(link, participant), f"prolific:{participant}"
        self.opener = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())

    def send(self, **body):
        self.state = call(self.link, self.opener, **body)
        return self.state

    def join(self):
        self.opener.open(self.link, timeout=120).close()
        if self.send()["stage"] == "consent" and self.send(action="agree")["stage"] != "practice":
            return self
        if self.state["stage"] == "practice":
            self.send(action="practised")
        return self

    def answer(self, answer=None):
        unit = self.state["unit"]
        self.send(action="vote", unit=unit["id"], answer=(answer := answer or KEY.get(unit["text"], "yes")))
        return unit["id"], answer

    def finish(self, answer=None):
        while self.state["unit"]:
            self.answer(answer)
        return self.state


@pytest.fixture
def small(cli, scored):
    scored("run", poor, metrics="rouge_l")
    return lambda *more: cli("annotate", "create", "run", *more)


@pytest.mark.parametrize(("more", "stage"), [((), "work"), (("--practice", "own.csv"), "practice")])
def test_a_study_with_its_own_guidelines_gets_only_its_own_practice(small, serve, more, stage):
    Path("own.md").write_text("Accept only definitions that name a material.")
    Path("own.toml").write_text('kind = "judge"\nquestion = "Is it a material?"\nguidelines = "own.md"')
    Path("own.csv").write_text("compound,paraphrase,answer\nclay pot,pot made of clay,yes\n")
    small("--question", "own.toml")
    person = Person(serve(*CROWD, *more)[1], "5f0a")
    person.opener.open(person.link).close()
    assert person.send(action="agree")["stage"] == stage


def test_a_participant_from_consent_to_completion(cli, small, serve):
    small("--checks", 4)
    Path("consent.txt").write_text("Our <own> text.", encoding="utf-16")
    _, link = serve(*CROWD, "--quota", 8, "--consent", "consent.txt")
    assert link.endswith("?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}")
    person = Person(link, "5f0a")
    person.opener.open(person.link).close()
    assert (person.send()["consent"], sql("SELECT * FROM participants")) == ("Our <own> text.", [])
    assert len(person.send(action="agree")["practice"]) == 4
    assert (person.send(action="practised")["left"], "CODE" in str(person.state)) == (12, False)
    while person.state["unit"]["text"] in KEY:
        person.answer()
    left, skipped = person.state["left"], person.state["unit"]["id"]
    assert person.send(action="skip", unit=skipped)["left"] == left
    assert (person.send(action="undo", unit=skipped)["unit"]["id"], person.state["left"]) == (skipped, left)
    assert person.state == person.join().state
    assert person.finish()["completion_url"] == person.join().state["completion_url"] == DONE
    assert person.send(action="undo", unit=person.state["last"])["stage"] == "work"
    person.finish()
    [work] = status(cli)["participants"]
    assert (work["id"], work["state"], work["votes"], work["checks_passed"]) == ("5f0a", "finished", 8, 4)
    sql("UPDATE participants SET finished = '2020-01-01T00:00:00+00:00'")
    before = stored()
    assert (person.send(action="vote", unit=skipped, answer="no")["notice"], stored()) == ("closed", before)


def test_an_id_alone_neither_reads_nor_changes_votes(cli, small, serve):
    small()
    _, link = serve(*CROWD)
    owner = Person(link, "abc").join()
    unit, _ = owner.answer()
    other = Person(link, "ABC").join()
    for body in (
        {"action": "agree"},
        {"action": "undo", "unit": unit},
        {"action": "vote", "unit": unit, "answer": "no"},
    ):
        assert (
            other.send(**body).items()
            <= {"stage": "elsewhere", "language": "en", "unit": None, "notice": "closed"}.items()
        )
    assert stored() == {(unit, "prolific:abc"): "yes"}
    for address, code in [
        (link, 400),
        (owner.link.replace("/s/", "/s/0"), 404),
        (owner.link.replace("/s/", "/a/"), 404),
    ]:
        with pytest.raises(urllib.error.HTTPError, match=str(code)):
            owner.opener.open(address)
    with pytest.raises(urllib.error.HTTPError, match="400"):
        call(owner.link)
    [cookie] = next(each for each in owner.opener.handlers if hasattr(each, "cookiejar")).cookiejar
    assert cookie.value.encode() not in Path("workspace/harness.sqlite").read_bytes()

    cli("annotate", "revoke", "--annotator", "abc")
    assert (other.join().state["done"], owner.send()["stage"]) == (1, "elsewhere")


def test_the_cap_and_a_study_that_has_its_votes(small, serve):
    small("--compounds", 4, "--votes", 1)
    process, link = serve(*CROWD, "--quota", 2, "--participants", 1)
    first = Person(link, "p1").join()
    assert Person(link, "p2").join().send(action="agree")["stage"] == "busy"
    first.finish()
    assert Person(link, "p2").join().state["stage"] == "full"
    process.kill()
    process.wait()
    assert serve(*CROWD, "--quota", 2)[1] == link
    Person(link, "p2").join().finish()
    assert (Person(link, "p3").join().state["stage"], len(stored())) == ("full", 4)


def test_an_abandoned_sessions_items_go_to_others(cli, small, serve):
    small("--compounds", 3, "--votes", 1)
    _, link = serve(*CROWD, "--idle-minutes", 0.04)
    gone, waiting = Person(link, "gone").join(), Person(link, "next")
    gone.answer("no")
    wait_until(lambda: waiting.join().state["stage"] == "work")
    assert [each["state"] for each in status(cli)["participants"]] == ["abandoned", "working"]
    waiting.finish()
    gone.answer("no")
    assert (gone.state["notice"], gone.state["stage"]) == ("gone", "finished")
    assert sorted(stored().values()) == ["no", "yes", "yes"]


def test_the_lists_to_approve_and_to_review(cli, small, serve):
    small("--checks", 4)
    _, link = serve(*CROWD, "--quota", 8, "--practice", "none")
    Person(link, "careful").join().finish()
    Person(link, "careless").join().finish("yes")
    Person(link, "left").join().answer()
    assert "2 of 4" in cli("annotate", "status", "--lists", "lists", "--min-seconds", 0).out
    assert Path("lists/approve.txt").read_text() == "careful\n"
    reasons = {row["participant"]: row["reasons"] for row in read_csv("lists/review.csv")}
    assert reasons == {"careless": "passed 2 of 4 checks", "left": "has not finished"}
    assert status(cli, "--min-seconds", 30)["participants"][0]["review"] == ["median time under 30 s"]
    cli("annotate", "exclude", "--annotator", "careless")
    assert "prolific:careless" not in {row["annotator"] for row in sheet(cli, "--format", "votes")}
    cli("report", "--output", "site")
    assert not any(b"careful" in path.read_bytes() for path in Path("site").rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (CROWD[:2], "needs --completion-url"),
        ((*CROWD[:3], "javascript:alert(1)"), "starts with https://"),
        (CROWD[2:], "add --crowd prolific"),
        (("--crowd", "mturk"), "the only one is prolific"),
        ((*CROWD, "--consent", "none.md"), "none.md"),
        ((*CROWD, "--annotators", "prolific:a"), "for a crowd's participants"),
    ],
)
def test_bad_settings_are_named(cli, small, flags, message):
    small()
    assert message in cli("annotate", "serve", "--port", 0, *flags, code=2).err


def test_one_server_at_a_time_has_the_crowd(cli, small, serve):
    small()
    serve(*CROWD)
    assert "already being served" in cli("annotate", "serve", "--port", 0, *CROWD, code=2).err


@pytest.mark.slow
def test_two_hundred_participants_with_dropouts_and_a_kill(cli, scored, serve):
    scored("run", poor, samples=20)
    cli("annotate", "create", "run", "--samples", 20, "--checks", 4)
    flags = (*CROWD, "--quota", 10, "--idle-minutes", 0.05)
    process, link = serve(*flags)
    acknowledged, lock, stages = {}, threading.Lock(), []

    def take_part(number):
        person, rng = Person(link, f"p{number}"), random.Random(number)
        patience = rng.randrange(10) if number % 5 == 0 else 1000
        while True:
            try:
                while person.join().state["stage"] == "busy":
                    time.sleep(0.5)
                while person.state["unit"] and patience:
                    patience -= 1
                    if rng.random() < 0.05:
                        person.send(action="skip", unit=person.state["unit"]["id"])
                        continue
                    unit, answer = person.answer(rng.choice(["yes", "no"]))
                    with lock:
                        acknowledged.update({} if person.state["notice"] else {(unit, person.name): answer})
                return stages.append(person.state["stage"])
            except (OSError, HTTPException):
                time.sleep(0.2)

    with ThreadPoolExecutor(25) as pool:
        people = pool.map(take_part, range(200))
        wait_until(lambda: len(acknowledged) > 900)
        process.kill()
        process.wait()
        with lock:
            assert acknowledged.items() <= stored().items()
        serve(*flags)
        list(people)
    for number in range(201, 400, 5):  # As on Prolific, newcomers take the places of those who left.
        if stages[-1] != "full" or status(cli)["votes"]["missing"]:
            take_part(number)
    figures = status(cli)
    states = Counter(each["state"] for each in figures["participants"])
    print(states, Counter(stages), len(acknowledged))
    assert acknowledged.items() <= stored().items()
    assert figures["votes"] == {"wanted": 1800, "cast": 1800, "missing": 0, "surplus": 0}
    assert (states["abandoned"] >= 30, states.total() >= 200, states["working"]) == (True, True, 0)
    assert max(each["votes"] for each in figures["participants"]) == 10
