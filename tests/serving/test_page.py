"""The page, in the Chromium on PATH."""

import shutil

import pytest

import keras_figlang
from tests.support.server import serving

pytestmark = pytest.mark.browser
MARKUP = "<img/src=x/onerror=document.title='run'> <b>great</b> " + "x" * 120
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "Install Chromium: apt install chromium"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser.new_page(viewport={"width": 320, "height": 640})
        browser.close()


def test_by_keyboard_at_a_phones_width_markup_stays_text(page, linear_run):
    requested, complaints = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    with serving(linear_run) as server:
        page.goto(server.url)
        page.wait_for_selector("#context:focus")
        page.keyboard.type("<script>alert(1)</script>\nIt is raining")
        page.keyboard.press("Tab")
        page.keyboard.type(MARKUP)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.wait_for_selector("section")
    expected = keras_figlang.load(linear_run).explain(
        MARKUP, ["<script>alert(1)</script>", "It is raining"]
    )
    assert page.locator(".words bdi").all_text_contents() == MARKUP.split()
    assert page.locator(".turns bdi").first.text_content() == "<script>alert(1)</script>"
    assert f"{100 * expected.value:.1f}%" in page.locator("section").text_content()
    assert page.locator("#results img, #results b, #results script").count() == 0
    assert page.title() == "linear" and not complaints
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert all(url.startswith((server.url, "data:")) for url in requested)


def test_it_asks_for_the_key_and_shows_every_head(page, haha, tmp_path):
    model = keras_figlang.train(task="haha", recipe="linear", data_dir=haha, out=tmp_path / "a b#c")
    with serving(model.folder, "--api-key", "sesame") as server:
        page.goto(server.url)
        page.wait_for_selector("#key:focus")
        page.keyboard.type("sesame")
        page.fill("#response", "Qué buen chiste")
        page.keyboard.press("Control+Enter")
        page.wait_for_selector("section")
    assert [text.partition(":")[0] for text in page.locator("h2").all_text_contents()] == list(
        model.labels
    )
