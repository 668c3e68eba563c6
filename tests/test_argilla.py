"""The whole round trip on a real Argilla 2.8 server. Every vote here is made up by a test."""

import subprocess
import tempfile
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.helpers import ROOT, free_port, poor, wait_until, write_csv

pytestmark = pytest.mark.slow
KEY = "test.apikey"


@pytest.fixture(scope="module")
def url():
    ports = [str(free_port()) for _ in range(4)]
    address = f"http://127.0.0.1:{ports[0]}"
    with tempfile.TemporaryDirectory(dir="/tmp") as state, Path(state, "log").open("w") as log:
        process = subprocess.Popen([ROOT / "scripts/argilla_server.sh", "run", state, *ports], stdout=log, stderr=log)

        def ready():
            assert process.poll() is None, Path(state, "log").read_text()[-3000:]
            try:
                return urllib.request.urlopen(f"{address}/api/v1/version").status == 200
            except OSError:
                return False

        try:
            wait_until(ready, 400)
            yield address
        finally:
            process.terminate()
            process.wait()


@pytest.fixture
def client(url, monkeypatch):
    import argilla

    monkeypatch.setenv("ARGILLA_API_URL", url)
    monkeypatch.setenv("ARGILLA_API_KEY", KEY)
    return argilla.Argilla(api_url=url, api_key=KEY)


def test_a_vote_in_argillas_own_page_comes_back(cli, scored, client, url, browser):
    text = "oil from <noun1> a<b & c 2*3*4"
    scored("secret-model", lambda item, index: text)
    cli("annotate", "create", "secret-model", "--compounds", 2)
    assert "push the study first" in cli("annotate", "pull", code=2).err
    pushed = cli("annotate", "push", "--annotators", "ann", "--json").json
    assert pushed["added"] == 2

    page = browser.new_page()
    page.route(lambda address: not address.startswith(url), lambda route: route.abort())
    page.set_default_timeout(90_000)
    page.goto(f"{url}/sign-in")
    page.locator("input[type=text]").fill("ann")
    page.locator("input[type=password]").fill(pushed["accounts"]["ann"])
    page.keyboard.press("Enter")
    page.wait_for_url(lambda address: "sign-in" not in address)
    page.goto(pushed["link"])
    expect(page.get_by_text(text, exact=True).first).to_be_visible(timeout=90_000)
    assert "secret-model" not in page.content()
    page.locator("label", has_text="Yes").first.click()
    with page.expect_response(lambda response: "responses" in response.url and response.ok):
        page.get_by_role("button", name="Submit").click()

    status = cli("annotate", "status", "--pull", "--json").json
    assert [(each["name"], each["votes"], each["sources"]) for each in status["annotators"]] == [
        ("ann", 1, ["argilla"])
    ]
    assert status["runs"][0]["human"]["value"] == 100
    again = cli("annotate", "push", "--annotators", "ann", "--json").json
    assert (again["added"], again["accounts"], cli("annotate", "pull", "--json").json["added"]) == (0, {}, 0)
    stored = Path("workspace/harness.sqlite").read_bytes()
    assert KEY.encode() not in stored
    assert pushed["accounts"]["ann"].encode() not in stored


def test_many_records_many_annotators_and_only_submitted_responses(cli, scored, client):
    import argilla as rg

    scored("a", poor, samples=40)
    scored("b", lambda item, index: "the same text", samples=2)
    cli("annotate", "create", "a", "--samples", 40, "--name", "A")
    cli("annotate", "create", "b", "--samples", 2, "--name", "B")
    pushes = [cli("annotate", "push", name, "--annotators", "p,q,r,s", "--json").json for name in "ABA"]
    assert [push["added"] for push in pushes] == [1200, 30, 0]

    dataset = client.datasets(pushes[0]["dataset"], workspace="nc-harness")
    records, users = list(dataset.records), [client.users(name).id for name in "pqrs"]

    def respond(record, *states, answer="yes"):
        responses = [rg.Response("answer", answer, user, state) for user, state in zip(users, states, strict=False)]
        dataset.records.log([rg.Record(id=record.id, fields=record.fields.to_dict(), responses=responses)])

    respond(records[0], "submitted", "draft", "discarded")
    respond(records[1], *["submitted"] * 3)
    respond(records[-1], *["submitted"] * 4)
    assert cli("annotate", "pull", "A", "--json").json["added"] == 8
    respond(records[1], "discarded", "submitted", answer="no")
    changed = cli("annotate", "pull", "A", "--json").json
    assert (changed["added"], changed["withdrawn"], changed["known"]) == (1, 1, 6)
    assert cli("annotate", "status", "B", "--pull", "--json").json["votes"]["cast"] == 0


def test_a_writing_study(cli, client):
    import argilla as rg

    cli("annotate", "create", "--write", "--data", "starter", "--compounds", 1, "--votes", 1)
    dataset = client.datasets(cli("annotate", "push", "--json").json["dataset"], workspace="nc-harness")
    [record] = dataset.records
    record.responses.add(rg.Response("answer", "None", client.me.id, "submitted"))
    dataset.records.log([record])
    cli("annotate", "pull")
    assert "None" in cli("annotate", "collect").out


def test_a_context_is_a_field_that_an_item_may_lack(cli, client):
    rows = [("otter helmet", "He wore an otter helmet & <b>spurs."), ("fog ladder", "")]
    cli("annotate", "create", "--write", "--task", "ncc", "--data", write_csv("c.csv", rows, ("compound", "context")))
    dataset = client.datasets(cli("annotate", "push", "--json").json["dataset"], workspace="nc-harness")
    found = {record.fields["compound"]: record.fields.get("context") for record in dataset.records}
    assert found == {"otter helmet": "He wore an otter helmet &amp; &lt;b&gt;spurs.", "fog ladder": None}


def test_a_wrong_key_is_explained_and_not_shown(cli, scored, client, monkeypatch):
    scored("a", poor)
    cli("annotate", "create", "a")
    monkeypatch.setenv("ARGILLA_API_KEY", "wrong-key-123")
    err = cli("annotate", "push", code=1).err
    assert "redentials" in err
    assert "wrong-key-123" not in err


def test_a_preference_study(cli, scored, client):
    import argilla as rg

    scored("good", lambda item, index: "the better text")
    scored("bad", poor)
    cli("annotate", "create", "good", "bad", "--prefer", "--compounds", 4, "--votes", 1)
    dataset = client.datasets(cli("annotate", "push", "--json").json["dataset"], workspace="nc-harness")
    assert [field.title for field in dataset.settings.fields] == ["Compound", "Paraphrase A", "Paraphrase B"]
    records = list(dataset.records)
    for record in records:
        better = "a" if record.fields["paraphrase_a"] == "the better text" else "b"
        record.responses.add(
            rg.Response("answer", "tie" if record is records[0] else better, client.me.id, "submitted")
        )
    dataset.records.log(records)
    [pair] = cli("annotate", "status", "--pull", "--json").json["preferences"]["pairs"]
    assert (pair["name"], pair["win_rate"]["value"]) == ("good", 87.5)
