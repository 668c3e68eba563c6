"""The built-in page, on its real server."""

import json
import threading
import urllib.error
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path

import pytest
from playwright.sync_api import expect

from harness.store.votes import Ballots
from harness.store.workspace import Workspace
from tests.helpers import free_port, poor, spawn


@pytest.fixture
def serve():
    processes, port = [], free_port()

    def start(*arguments):
        processes.append(process := spawn("annotate", "serve", "--port", port, "--json", *arguments))
        text = ""
        while not text.endswith("\n}\n"):
            line = process.stdout.readline()
            assert line, process.stderr.read()
            text += line
        return process, json.loads(text)["links"]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def call(link, **body):
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(f"{link}/state", data, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)


def stored():
    with Workspace() as store:
        ballots = Ballots(store)
        return {(vote.unit, vote.annotator): vote.answer for vote in ballots.counted(ballots.find_study(None).id)}


def test_twenty_annotators_and_a_kill_lose_no_acknowledged_vote(cli, scored, serve):
    scored("run", poor, samples=4)
    cli("annotate", "create", "run", "--samples", 4)
    process, links = serve("--annotators", 20)
    assert all(link.startswith("http://127.0.0.1:") for link in links.values())
    acknowledged, lock = {}, threading.Lock()

    def work(name, kill_at):
        try:
            state = call(links[name])
            while state["unit"]:
                unit, answer = state["unit"]["id"], "yes" if len(name) % 2 else "no"
                state = call(links[name], action="vote", unit=unit, answer=answer)
                with lock:
                    acknowledged[unit, name] = answer
                    if len(acknowledged) == kill_at:
                        process.kill()
        except (OSError, HTTPException):
            assert kill_at

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(work, links, [150] * 20))
        process.wait()
        assert 150 <= len(acknowledged) < 360
        assert acknowledged.items() <= stored().items()
        assert serve("--annotators", 20)[1] == links
        list(pool.map(work, links, [None] * 20))
    assert acknowledged.items() <= stored().items()
    assert set(Counter(unit for unit, _ in stored()).values()) == {3}
    assert len(stored()) == 360


def test_a_link_reaches_one_annotators_votes_alone(cli, scored, serve):
    scored("secret-model", poor)
    cli("annotate", "create", "secret-model", "--compounds", 1)
    _, links = serve("--annotators", "ann,bob")
    unit = call(links["ann"])["unit"]["id"]
    for answer in ("yes", "yes", "no"):
        call(links["ann"], action="vote", unit=unit, answer=answer)
    seen = call(links["bob"], action="undo", unit=unit, annotator="ann")
    assert (seen["done"], seen["last"], "secret-model" in json.dumps(seen)) == (0, None, False)
    assert stored() == {(unit, "ann"): "yes"}
    for link, answer, code in [(links["bob"][:-1], "no", 404), (links["bob"], "perhaps", 400)]:
        with pytest.raises(urllib.error.HTTPError, match=str(code)):
            call(link, action="vote", unit=unit, answer=answer)
    assert links["ann"][-32:].encode() not in Path("workspace/harness.sqlite").read_bytes()


def press(page, key):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    page.keyboard.press(key)


def test_voting_in_chromium(cli, scored, serve, browser):
    text = "oil from <noun1> a<b & c 2*3*4 <img src=x>"
    scored("run", lambda item, index: text)
    cli("annotate", "create", "run", "--compounds", 4)
    process, links = serve()
    page, fetched = browser.new_page(viewport={"width": 360, "height": 640}), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(links["guest1"])
    expect(page.locator("#text")).to_have_text(text)
    expect(page.locator("#guidelines")).to_be_visible()
    first = page.locator("#compound").inner_text()

    press(page, "y")
    expect(page.locator("#count")).to_contain_text("1 done")
    press(page, "u")
    expect(page.locator("#compound")).to_have_text(first)
    assert stored() == {}
    press(page, "g")
    page.locator("#no").dblclick(delay=60)
    expect(page.locator("#count")).to_contain_text("1 done")
    press(page, "s")
    expect(page.locator("#count")).to_contain_text("2 done")
    assert list(stored().values()) == ["no"]

    process.kill()
    process.wait()
    press(page, "y")
    expect(page.locator("#problem")).to_contain_text("Not saved")
    serve()
    for done in (3, 4):
        press(page, "y")
        expect(page.locator("#count")).to_contain_text(f"{done} done", timeout=30_000)
    expect(page.locator("#rest")).to_contain_text("All done")
    assert list(stored().values()) == ["no", "yes", "yes"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert all(url.startswith(links["guest1"].split("/a/")[0]) for url in fetched)


def test_writing_in_chromium(cli, serve, browser):
    cli("annotate", "create", "--write", "--data", "starter", "--compounds", 1)
    page = browser.new_page()
    page.goto(serve()[1]["guest1"])
    expect(page.locator("#answer")).to_be_focused()
    page.keyboard.type("a sunny thing")
    press(page, "Enter")
    expect(page.locator("#rest")).to_contain_text("All done")
    assert list(stored().values()) == ["a sunny thing"]
