"""The report's page in a real browser."""

import re
from itertools import permutations
from pathlib import Path

import pytest

from harness import load_compounds
from harness.analysis.ranking import p_text
from tests.helpers import perfect, poor, write_csv
from tests.reports import NASTY, mixed_runs
from tests.scripted import question, reply
from tests.sweeps import by_seed_and_shots, grid
from tests.voting import honest, vote


@pytest.fixture
def open_report(cli, browser):
    """Write the report and open it. The page must raise no error and fetch nothing."""
    faults = []

    def opened(width=1280, scheme="light"):
        address = Path(cli("report", "--output", "site", "--json").json["index"]).as_uri()
        page = browser.new_page(viewport={"width": width, "height": 700}, color_scheme=scheme)
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda sent: sent.url == address or sent.url.startswith("data:") or faults.append(sent))
        page.goto(address)
        return page

    yield opened
    assert not faults


@pytest.mark.slow
def test_the_leaderboard_on_a_desktop_and_a_phone(scored, ask, open_report):
    mixed_runs(scored, ask)
    page = open_report()
    table = page.locator("#table-nci-starter-test")

    def names():
        return [text.partition("\n")[0] for text in table.locator("tbody tr:visible th").all_inner_texts()]

    assert page.locator(".headline").first.bounding_box()["y"] < 300
    assert page.locator(".headline").first.inner_text().startswith("good leads on METEOR")
    assert names() == ["good", "nearly", "Template baseline", NASTY, "odd"]
    shown = page.locator("body").inner_text()
    assert not re.findall(r"\b(?:None|True|False|rouge_l|both_nouns|baseline:template|nci|ncc)\b|\|agg:", shown)
    assert "29 of 30 compounds" in shown and "every prediction is one of the references" in shown
    key = page.locator(".key").first.inner_text()
    assert all(f"{heading}." in key for heading in table.locator("thead th").all_inner_texts()[2:])
    assert "coverage" not in shown.partition("Compare any two")[0].replace("Coverage and other scores", "").lower()

    button = table.get_by_role("button", name="METEOR", exact=True)
    button.focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    assert (names()[0], names()[-1], button.locator("..").get_attribute("aria-sort")) == (NASTY, "odd", "ascending")
    page.get_by_label("Filter by model").first.fill("NEAR")
    assert names() == ["nearly"]
    page.get_by_label("Filter by model").first.fill("")

    page.emulate_media(color_scheme="dark")
    for width in (1280, 375):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert table.evaluate("table => table.parentNode.scrollWidth <= table.parentNode.clientWidth")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 24, 28)"
    plain = "image => image.naturalWidth > 0 && getComputedStyle(image).filter === 'none'"
    assert page.evaluate(f"[...document.images].filter({plain}).length") == 3


@pytest.mark.parametrize("count", [7, 30, 150])
@pytest.mark.slow
def test_comparing_two_rows_gives_the_figures_of_the_command(cli, open_report, count):
    items = load_compounds("starter").items
    inputs = {f"{items[at % 30].input}{'s' * (at // 30)}": items[at % 30] for at in range(count)}
    write_csv("data.csv", [(text, item.references[0]) for text, item in inputs.items()])
    for name, step in (("a", 2), ("b", 3 if count < 100 else 2)):
        rows = [
            (text, item.references[(at + (name == "b") * (at // 7)) % step])
            for at, (text, item) in enumerate(inputs.items())
        ]
        command = ("score", "--task", "nci", "--data", "data.csv", "--metrics", "rouge_l", "--name", name)
        cli(*command, "--predictions", write_csv(f"{name}.csv", rows))
    found = cli("compare", "b", "a", "--json").json["metrics"]["rouge_l"]
    block = open_report().locator(".compare")
    block.get_by_label("First").select_option("b")
    block.get_by_label("Second").select_option("a")
    line = block.locator("tbody tr").inner_text()
    assert f"{found['difference']:+.2f}\n[{found['low']:.2f}, {found['high']:.2f}]" in line
    assert p_text(found["p_value"]) in line
    assert ("significantly better" in line) == found["significant"]


@pytest.mark.slow
def test_comparing_two_rows_allows_for_seeds_and_names_cut_off_replies(cli, server, open_report):
    server.script = lambda body: reply("a", "length") if body["seed"] % 9 == 0 else by_seed_and_shots(body)
    file = grid(server, limit=None, shots=[0, 3], seed=[0, 1, 2], set={"max_tokens": 9})
    cli("sweep", file)
    block = open_report().locator(".compare")
    for first, second in permutations(range(3), 2):
        block.get_by_label("First").select_option(index=first)
        block.get_by_label("Second").select_option(index=second)
        compared = cli(*block.locator("code").inner_text().split()[1:], "--json").json
        gap, shown = compared["metrics"]["rouge_l"], block.inner_text()
        assert f"{gap['difference']:+.2f}\n[{gap['low']:.2f}, {gap['high']:.2f}]" in shown
        assert p_text(gap["p_value"]) in shown
        assert ("first is significantly better" in shown) == (gap["verdict"] == "A is better")
        cut = [count for side in "ab" if (count := compared[side]["counts"]["truncated"])]
        assert cut and list(map(int, re.findall(r"has (\d+) repl", shown))) == cut


def test_the_explorer(cli, scored, ask, server, open_report):
    server.script = lambda body: reply(
        "yes" if body["model"] == "judge" else f"<think>Is it </script>?</think>\nmade of {question(body)[-9:-1]}"
    )
    run = ask("--samples", 1, "--metrics", "meteor,rouge_l", "--name", "thinker").json["run"]
    hard = {"wolf track": "x", "ink stain": "stain"}
    scored("good", lambda item, index: hard.get(item.input) or perfect(item, index), samples=1)
    scored(
        NASTY, lambda item, index: NASTY if item.input in ("wolf track", "bee sting") else perfect(item, 0), samples=1
    )
    scored("novel", poor, task="ncc")
    cli("annotate", "create", "good", "--name", "main")
    vote(cli, lambda row: [*honest(row)[:2], "no"])
    cli("annotate", "judge", run, "--model", "openai:judge", "--base-url", server.url)
    Path("corpus.txt").write_text("A bee sting is a sting from a wasp, or is it?")
    cli("overlap", "good", "--corpus", "corpus.txt", "--workers", 1)
    page = open_report(width=375)
    listed = page.locator("#hits summary .input")

    assert (listed.count(), listed.first.inner_text()) == (30, "wolf track")
    page.get_by_label("Order").select_option("disagreement")
    spreads = [float(text) for text in page.locator("#hits summary .number:last-child").all_inner_texts()]
    assert spreads == sorted(spreads, reverse=True) and spreads[0] > spreads[-1]

    page.get_by_label("Search").fill("BEE  sting")
    page.get_by_text("Raw reply", exact=True).click()
    shown = page.locator("#hits").inner_text()
    for expected in (
        "Closest reference: sting from a bee",
        "People in “main”: 2 yes, 1 no.",
        "Judge openai:judge (model-labelled): yes.",
        "Longest stretch in corpus.txt: “sting from a”.",
        "The compound occurs once in corpus.txt.",
        "<think>Is it </script>?</think>",
        f"{NASTY}\n",
    ):
        assert expected in shown
    assert page.locator(".card ul").evaluate_all("lists => lists.every(e => e.scrollHeight <= e.clientHeight + 2)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    novel = load_compounds("starter-novel").items[0].input
    page.get_by_label("Search").fill(novel)
    assert "0 of 30 compounds match here. 1 match is in" in page.locator("#found").inner_text()
    page.locator("#found button").click()
    assert listed.all_inner_texts() == [novel]


@pytest.mark.slow
def test_the_explorer_says_what_it_has_no_room_for(ask, server, open_report, monkeypatch):
    monkeypatch.setattr("harness.report.sections.explorer.MOST_ANSWERS", 20)
    monkeypatch.setattr("harness.report.sections.explorer.LONGEST_RAW", 100)
    server.script = lambda body: reply(f"<think>{'hm ' * 100}</think>\na thing")
    ask("--samples", 1)  # With the baseline's, that makes 60 answers.
    page = open_report()
    assert "10 compounds are listed. 20 more do not fit" in page.locator("#found").inner_text()
    page.locator("#hits summary").first.click()
    page.get_by_text("Raw reply", exact=True).click()
    assert re.fullmatch(
        r"<think>.{43}\n\[223 characters left out.*\]\n.*</think>\na thing", page.locator("#hits pre").inner_text()
    )


@pytest.mark.slow
def test_the_explorer_follows_its_menus_after_back(scored, open_report):
    scored("good", perfect)
    scored("novel", poor, task="ncc")
    page = open_report()
    page.get_by_label("Order").select_option("alphabet")
    page.get_by_label("Task").select_option(index=1)
    page.evaluate("addEventListener('unload', () => {})")  # The browser then loads the page again, as for a file.
    page.goto("data:text/plain,elsewhere")
    page.go_back()
    page.wait_for_timeout(300)
    data = ("starter", "starter-novel")[page.get_by_label("Task").evaluate("menu => menu.selectedIndex")]
    listed = page.locator("#hits summary .input").all_inner_texts()
    assert sorted(listed) == sorted(item.input for item in load_compounds(data).items)
    assert page.get_by_label("Order").input_value() != "alphabet" or listed == sorted(listed)


@pytest.mark.slow
def test_a_run_of_ones_own_among_the_published_ones(cli, shared, ask, open_report):
    cli("import", "nci-generations", "--metrics", "rouge_l")
    items = load_compounds("nci").items
    for name, own in (("mine", items), ("draft", items[3:])):
        path = write_csv(f"{name}.csv", [(item.input, poor(item, 0)) for item in own])
        command = ("score", "--task", "nci", "--name", name, "--metrics", "rouge_l")
        cli(*command, "--predictions", path, code=int(own != items))
    ask("--data", "nci", "--limit", 2, "--metrics", "rouge_l", "--name", "asked")
    cli("annotate", "create", "mine", "--compounds", 5)
    vote(cli, honest)
    page = open_report(width=375)
    headline = page.locator(".headline").first.inner_text()
    assert re.match(r"mine ranks \d+ of 43 on ROUGE-L", headline) and "draft is incomplete" in headline

    table = page.locator("#table-nci-nci-test")
    by_paper = table.locator(".cited tr", has_text="GPT-3")
    assert by_paper.locator("[data-heading='Human']").text_content() == "–"
    assert by_paper.locator("[data-heading='Human (published study)']").text_content() == "95.64"
    table.get_by_role("button", name="Against the baseline").click()
    gaps = table.locator("tbody:not(.cited) [data-heading='Against the baseline'] small").all_text_contents()
    gaps = [float(text.partition(",")[0]) for text in gaps]
    assert gaps == sorted(gaps, reverse=True) and gaps[0] > 0 > gaps[-1]
    for query, name in (("draft", "draft"), ("prompt chat", "asked"), ("gpt-5/0-shot", "gpt-5"), ("T5", "T5-large")):
        page.get_by_label("Filter by model").fill(query)
        shown = page.locator(".leaderboard tbody tr:visible th").all_inner_texts()
        assert [text.partition("\n")[0] for text in shown] == [name]
        assert page.locator(".shown").inner_text().startswith("1 of ")

    assert page.get_by_label("System").locator("option").all_inner_texts()[:2] == ["All systems", "mine"]
    page.get_by_label("System").select_option(label="mine")
    page.locator("#metric").select_option(label="ROUGE-L")
    page.get_by_label("Search").fill(items[0].input)
    assert page.locator(".card h4").all_inner_texts() == ["mine"]
    assert page.locator("#hits summary .number").first.inner_text() == page.locator(".card > b").inner_text()


@pytest.mark.slow
def test_a_phone_shows_the_verdict_and_keeps_the_names_of_a_wide_table(cli, scored, open_report):
    scored("good", perfect)
    scored("bad", poor)
    Path("corpus.txt").write_text("a sting from a bee")
    cli("overlap", "good", "--corpus", "corpus.txt", "--workers", 1)
    page = open_report(width=375)
    page.get_by_role("button", name="Compare").click()
    wide = page.get_by_role("region", name="N-grams found in")
    assert wide.evaluate("region => (region.scrollLeft = 9999, region.scrollLeft)") > 100
    for cell in (page.locator(".verdict").first, wide.locator("tbody th").first):
        box = cell.bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= 375
