"""Whole studies in a real browser, done as a careless person would do them. Every vote is made up by a test."""

import pytest
from playwright.sync_api import expect

from tests.helpers import perfect, poor, write_csv
from tests.voting import call, filled_in, status, stored

pytestmark = pytest.mark.slow
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=30_000)


def ready(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    return page


def press(page, key):
    ready(page).keyboard.press(key)


def click(page, selector):
    ready(page).locator(selector).click()


def done(page, count):
    expect(page.locator("#count")).to_contain_text(f"{count} done")


def lose_the_reply(route):
    route.fetch()
    route.abort()


def test_voting(cli, scored, serve, browser):
    text = "oil from <noun1> a<b & c 2*3*4 <img src=x>"
    scored("run", lambda item, index: text)
    cli("annotate", "create", "run", "--compounds", 4)
    process, links = serve()
    page, fetched = browser.new_page(viewport=PHONE["viewport"]), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(links["guest1"])
    expect(page.locator("#text")).to_have_text(text)
    expect(page.locator("#guidelines")).to_be_visible()
    first = page.locator("#compound").inner_text()

    press(page, "y")
    with page.expect_response(lambda response: "undo" in (response.request.post_data or "")):
        page.keyboard.press("u")  # at once, without waiting for the next item
    done(page, 0)
    assert (page.locator("#compound").inner_text(), stored()) == (first, {})
    press(page, "g")
    page.locator("#no").dblclick(delay=60)
    done(page, 1)
    press(page, "Space")
    press(page, "s")
    done(page, 2)
    assert list(stored().values()) == ["no"]

    process.kill()
    process.wait()
    press(page, "y")
    expect(page.locator("#problem")).to_contain_text("Not saved")
    serve()
    for count in (3, 4):
        press(page, "y")
        done(page, count)
    expect(page.locator("#rest")).to_contain_text("All done")
    expect(page.locator("#count")).to_have_text("4 done")
    assert sorted(stored().values()) == ["no", "yes", "yes"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert all(url.startswith(links["guest1"].split("/a/")[0]) for url in fetched)


def test_the_last_answer_counts_after_a_lost_reply_or_in_another_tab(study, serve, browser):
    link, context = serve()[1]["guest1"], browser.new_context(**PHONE)
    page, tab = context.new_page(), context.new_page()
    page.goto(link)
    ready(page).route("**/state", lose_the_reply, times=1)
    click(page, "#yes")
    expect(page.locator("#problem")).to_be_in_viewport()
    click(page, "#no")
    expect(page.locator("#notice")).to_contain_text("replaces")
    tab.goto(link)
    click(tab, "#yes")
    done(tab, 2)
    click(page, "#no")
    done(page, 2)
    page.route("**/state", lose_the_reply, times=1)
    click(page, "#yes")
    click(page, "#undo")
    ready(page)
    assert list(stored().values()) == ["no", "no"]


def test_a_hung_server_a_proxys_error_and_a_failed_poll(cli, scored, serve, browser):
    scored("run", poor)
    cli("annotate", "create", "run", "--compounds", 1, "--votes", 1)
    links = serve("--annotators", 2)[1]
    held = call(links["guest2"])["unit"]["id"]
    page = browser.new_page()
    page.add_init_script("const timeout = AbortSignal.timeout; AbortSignal.timeout = (ms) => timeout(ms / 5);")
    page.goto(links["guest1"])
    expect(page.locator("#rest")).to_contain_text("Others have")
    page.route("**/state", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), times=1)
    expect(page.locator("#problem")).to_have_text(
        "The server is not available just now. This page tries again by itself."
    )
    call(links["guest2"], action="skip", unit=held)
    expect(page.locator("#yes")).to_be_visible()
    page.route("**/state", lambda route: None, times=1)
    click(page, "#yes")
    expect(page.locator("#saving")).to_have_text("Saving…")
    expect(page.locator("#problem")).to_contain_text("did not answer in time")
    click(page, "#no")
    done(page, 1)
    assert list(stored().values()) == ["no"]


def test_writing_and_then_judging_what_was_written(cli, serve, browser):
    cli("annotate", "create", "--write", "--data", "starter", "--compounds", 3, "--name", "writing")
    page, text = browser.new_page(**PHONE), "a sunny thing that is used under grey skies by anyone who goes out"
    page.goto(serve()[1]["guest1"])
    box = page.locator("#answer")
    expect(box).to_be_focused()
    page.keyboard.type(text)
    page.reload()
    expect(box).to_have_value(text)
    assert box.evaluate("box => box.scrollHeight <= box.clientHeight && box.scrollWidth <= box.clientWidth")
    press(page, "Enter")
    done(page, 1)
    page.keyboard.type("half a")
    press(page, "Alt+u")
    expect(box).to_have_value(text)
    press(page, "Enter")
    expect(box).to_have_value("half a")
    press(page, "Alt+s")
    done(page, 2)
    press(page, "Alt+g")
    expect(page.locator("#guidelines")).to_be_hidden()
    page.keyboard.type("last")
    click(page, "#save")
    expect(page.locator("#rest")).to_contain_text("All done")
    assert sorted(stored().values()) == [text, "last"]
    cli("annotate", "collect", "--name", "people")
    assert cli("annotate", "create", "people", "--json").json["units"] == 2


def test_a_long_item_does_not_scroll_the_next_out_of_view(cli, scored, serve, browser):
    scored("run", lambda item, index: "a long text " * 80)
    cli("annotate", "create", "run", "--compounds", 2)
    page = browser.new_page(**PHONE)
    page.goto(serve()[1]["guest1"])
    click(page, "#yes")
    done(page, 1)
    expect(page.locator("#compound")).to_be_in_viewport()


def test_the_context_is_shown_as_text(cli, serve, browser):
    context = "The knight wore an otter helmet with <b>whiskers</b>, and everybody at the court laughed at him."
    data = write_csv("c.csv", [("otter helmet", context)], ("compound", "context"))
    predictions = write_csv("p.csv", [("otter helmet", "helmet shaped like an otter")])
    cli("score", "--task", "ncc", "--data", data, "--predictions", predictions, "--name", "run")
    cli("annotate", "create", "run")
    page = browser.new_page(**PHONE)
    page.goto(serve()[1]["guest1"])
    expect(page.locator("#context")).to_have_text(context)
    click(page, "#yes")
    done(page, 1)


def test_a_chinese_study(cli, serve, browser):
    cli("annotate", "create", "--write", "--task", "nci", "--data", "starter-zh", "--compounds", 1)
    page = browser.new_page(**PHONE)
    page.goto(serve()[1]["guest1"])
    expect(page.locator("#skip")).to_contain_text("跳过")
    ready(page).locator("#answer").fill("一种东")
    page.locator("#answer").dispatch_event("keydown", {"key": "Enter", "isComposing": True, "bubbles": True})
    page.locator("#answer").fill("一种东西")
    press(page, "Enter")
    expect(page.locator("#rest")).to_contain_text("全部完成")
    assert list(stored().values()) == ["一种东西"]


@pytest.mark.parametrize(
    ("create", "buttons"),
    [
        (("good", "--checks", 2), ("#yes", "#no")),
        (("good", "bad", "--prefer", "--checks", 2), ("#a", "#tie")),
        (("--write", "--data", "starter"), ("#save", "#save")),
    ],
)
def test_a_participant_from_prolific_on_a_phone(cli, scored, serve, server, browser, create, buttons):
    scored("good", perfect)
    scored("bad", poor)
    checks = cli("annotate", "create", *create, "--json").json["checks"]
    completion = f"{server.url}/complete?cc=CODE"
    link = filled_in(serve("--crowd", "prolific", "--completion-url", completion, "--quota", 3)[1], "p1")
    page = browser.new_page(**PHONE)

    def answer(choice):
        if ready(page).locator("#answer").is_visible():
            page.locator("#answer").fill(f"text {choice}")
        click(page, buttons[choice])

    page.goto(link)
    click(page, "#decline")
    expect(page.locator("#rest")).to_contain_text("Nothing about you was stored")
    page.reload()
    ready(page).route("**/state?*", lose_the_reply, times=1)
    click(page, "#agree")
    click(page, "#agree")
    click(page, "#begin")
    while not ready(page).locator("#begin").is_visible():
        answer(0)
        expect(page.locator("#feedback")).not_to_be_empty()
        click(page, "#next")
    assert stored() == {}
    click(page, "#begin")

    ready(page).route("**/state?*", lose_the_reply, times=1)
    answer(0)
    answer(1)
    done(page, 1)
    assert list(stored().values()) in (["no"], ["tie"], ["text 1"])
    click(page, "#skip")
    done(page, 2)
    click(page, "#undo")
    done(page, 1)
    stranger = browser.new_page()
    stranger.goto(link)
    expect(stranger.locator("#rest")).to_contain_text("another browser")
    page.reload()
    for count in range(2, 4 + checks):
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        answer(0)
        done(page, count)
    page.wait_for_url(completion)
    [work] = status(cli)["participants"]
    assert (work["state"], work["votes"], work["checks"]) == ("finished", 3, checks)


def test_a_writer_on_a_phone_with_a_poor_connection(cli, serve, server, browser):
    cli("annotate", "create", "--write", "--data", "starter", "--quota", 2)
    crowd = ("--crowd", "prolific", "--completion-url", f"{server.url}/complete", "--practice", "none")
    page, held = browser.new_page(**PHONE), []
    page.goto(filled_in(serve(*crowd)[1], "p1"))
    click(page, "#agree")
    expect(box := page.locator("#answer")).to_be_focused()
    box.fill(compound := page.locator("#compound").inner_text())
    click(page, "#save")
    expect(page.locator("#problem")).to_contain_text("Please write a few words")
    expect(page.locator("#problem")).to_be_in_viewport()

    page.route("**/state?*", lambda route: held.append(route), times=1)
    box.fill("a thing")
    press(page, "Enter")
    page.keyboard.type(" of some kind")
    held[0].continue_()
    expect(page.locator("#notice")).to_contain_text("not what you typed after that")
    assert (box.input_value(), page.locator("#compound").inner_text()) == ("a thing of some kind", compound)
    assert list(stored().values()) == ["a thing"]
    click(page, "#save")
    expect(page.locator("#count")).to_have_text("1 done, up to 1 left")

    ready(page).route("**/state?*", lose_the_reply, times=1)
    box.fill("the last thing")
    click(page, "#save")
    expect(page.locator("#rest")).to_contain_text("All done")
    expect(page.locator("#problem")).to_be_empty()
    assert sorted(stored().values()) == ["a thing of some kind", "the last thing"]
