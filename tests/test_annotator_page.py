"""The links of named annotators, on the real server."""

import hmac
import json
import threading
import urllib.error
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path

import pytest

from harness.people import assigning
from harness.store.votes import open_study
from tests.helpers import poor, write_csv
from tests.voting import call, status, stored


@pytest.mark.slow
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
    assert stored() == {(unit, "ann"): "no"}
    for link, action, answer, code in [
        (links["bob"][:-1], "vote", "no", 404),
        (links["bob"], "vote", "perhaps", 400),
        (links["bob"], "agree", "no", 400),
        (links["bob"], "vote", "x" * 1001, 422),
    ]:
        with pytest.raises(urllib.error.HTTPError, match=str(code)):
            call(link, action=action, unit=unit, answer=answer)
    assert links["ann"][-32:].encode() not in Path("workspace/harness.sqlite").read_bytes()


@pytest.mark.slow
def test_a_link_lives_until_it_is_revoked(cli, study, serve):
    process, links = serve("--annotators", "ann,bob")
    process.kill()
    process.wait()
    _, later = serve("--annotators", "cy")
    assert (list(later), call(links["ann"])["annotator"]) == (["cy"], "ann")
    call(links["ann"], action="vote", unit=call(links["ann"])["unit"]["id"], answer="yes")
    cli("annotate", "revoke", "--annotator", "Ann")
    for link in (links["ann"], links["bob"][:-3], links["bob"].split("/a/")[0]):
        with pytest.raises(urllib.error.HTTPError) as refused:
            urllib.request.urlopen(link)
        assert (refused.value.code, refused.value.headers.get_content_type()) == (404, "text/html")
        assert "This link is not valid" in refused.value.read().decode()
    assert "ann" not in serve("--port", 0)[1]
    renewed = serve("--port", 0, "--annotators", "ann")[1]["ann"]
    assert (renewed[-32:] != links["ann"][-32:], call(renewed)["done"]) == (True, 1)
    with pytest.raises(urllib.error.HTTPError, match="404"):
        call(links["ann"])


def test_a_link_of_the_first_release_still_works(study, serve):
    """That release recorded nobody's link, and made it in this way."""
    Path("workspace/links.secret").write_bytes(secret := b"s" * 32)
    token = hmac.new(secret, f"{study['study']} guest7".encode(), "sha256").hexdigest()[:32]
    assert call(serve("--annotators", "ann")[1]["ann"][:-32] + token)["annotator"] == "guest7"


def test_a_numbered_annotator_is_one_person_in_a_sheet_and_on_the_page(cli, study, serve):
    link = serve("--annotators", "101,102")[1]["101"]
    unit = call(link)["unit"]["id"]
    write_csv("v.csv", [(unit, "yes")], ("id", "annotator 101"))
    cli("annotate", "import", "v.csv")
    state = call(link, action="vote", unit=unit, answer="no")
    assert (state["done"], state["notice"], list(stored().values())) == (1, "changed", ["no"])
    cli("annotate", "exclude", "--annotator", "101")
    assert (stored(), call(link)["unit"]) == ({}, None)


def test_a_request_that_hung_does_not_overrule_a_later_answer(study, serve):
    link = serve()[1]["guest1"]
    unit = call(link)["unit"]["id"]
    call(link, action="vote", unit=unit, answer="no", tab="t", turn=2)
    call(link, action="vote", unit=unit, answer="yes", tab="t", turn=1)
    assert call(link, action="skip", unit=unit)["notice"] == "kept"
    assert list(stored().values()) == ["no"]


def test_a_long_request_is_refused_and_every_reply_has_the_pages_headers(study, serve):
    link = serve("--annotators", "ann")[1]["ann"]
    with urllib.request.urlopen(link) as page, pytest.raises(urllib.error.HTTPError) as refused:
        urllib.request.urlopen(f"{link}/state", b" " * 20_000)
    with refused.value as refusal:
        assert refusal.code == 413
    for headers in (page.headers, refusal.headers):
        assert (headers["referrer-policy"], headers["cache-control"]) == ("no-referrer", "no-store")
        assert headers["content-security-policy"].startswith("default-src 'self'")


def test_a_vote_after_its_hold_ran_out_is_surplus(cli, scored, monkeypatch):
    scored("run", poor)
    cli("annotate", "create", "run", "--compounds", 1, "--votes", 1)
    monkeypatch.setattr(assigning, "HOLD_SECONDS", -1)
    with open_study(None, None) as (ballots, study):
        named = assigning.NamedAssigner(assigning.UnitPool(ballots, study))
        unit = named.state("slow")["unit"]["id"]
        assert named.state("quick")["unit"] is None
        named.release_old_holds()
        named.act("quick", assigning.Act("vote", named.state("quick")["unit"]["id"], "yes"))
        named.act("slow", assigning.Act("vote", unit, "no"))
    assert (status(cli)["runs"][0]["human"]["value"], status(cli)["votes"]["surplus"]) == (100, 1)
