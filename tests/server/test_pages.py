import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from pictures import PORTRAIT, save_noise, table
from serving import chromium

from softbio.server import demo
from softbio.server.site import read_site

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)
NAME = '<img src=x onerror="alert(1)"> & door'


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A page that fails the test if a script throws, or if it asks for anything from outside."""
    page, faults = browser.new_page(), []
    ours = re.compile(r"(blob:)?http://127\.0\.0\.1:")
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: ours.match(request.url) or faults.append(request.url))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield page
    page.close()
    assert faults == []


def test_the_dashboard(start, store, crowd, page):
    client = start(timezone="UTC")
    day = datetime.now(UTC).date() - timedelta(1)
    store(
        client.box,
        (NAME, f"{day}T09:00Z", crowd(female=30, male=10, inward=25, outward=15)),
        ("back", f"{day}T11:00Z", crowd(male=2)),
    )
    page.goto(client.address)
    expect(page.locator("#visitors-note")).to_have_text("42 in this range")
    expect(page.locator("#flow-note")).to_have_text("25 in, 15 out")
    expect(page.locator("#share-note")).to_have_text(re.compile(r"7\d% in this range \(\d+–\d+%\)"))
    expect(page.locator("#cameras strong")).to_have_text([NAME, "back"])

    page.get_by_label("From").fill(str(day))
    page.get_by_label("To", exact=True).fill(str(day))
    expect(page.locator("#visitors .gap")).to_have_count(24)
    page.locator("#visitors svg").focus()
    for presses, reading in ((9, "40 visitors"), (1, "Not watched"), (1, "2 visitors\nWatched 2%")):
        for _ in range(presses):
            page.keyboard.press("ArrowRight")
        expect(page.locator("#visitors .tooltip")).to_contain_text(reading)

    page.get_by_label("Camera", exact=True).select_option("back")
    expect(page.locator("#share")).to_contain_text("five or more")
    page.reload()
    expect(page.locator("#visitors-note")).to_have_text("2 in this range")
    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    [row] = table(Path(download.value.path()).read_text())
    assert (row["source"], row["faces"], row["male"]) == ("back", "2", "")

    page.get_by_role("button", name="Today").click()
    expect(page.get_by_text("Nothing was watched in this range")).to_be_visible()
    page.route("**/data/*", lambda route: route.abort())
    page.get_by_role("button", name="Year").click()
    expect(page.locator("#range-problem")).to_contain_text("does not answer")


def test_the_demo_fits_a_phone(start, page, tmp_path):
    demo.write_demo(tmp_path / "site.toml")
    client = start({demo.CAMERA: "door.mp4"})
    page.set_viewport_size({"width": 360, "height": 740})
    for path, part in {
        "/": "#heat svg",
        "/setup": "#still",
        "/try": "#drop",
        "/docs": "pre",
    }.items():
        page.goto(client.address + path)
        expect(page.locator(part).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path


def test_a_dragged_line_is_saved_and_counts(start, clip, page):
    client = start({NAME: clip})
    page.goto(f"{client.address}/setup")
    expect(page.locator("#still")).to_be_visible()
    page.get_by_role("button", name="Line").click()
    stage, top = page.locator("#stage").bounding_box(), page.locator(".handle").first
    top.hover()
    page.mouse.down()
    page.mouse.move(stage["x"] + 0.4 * stage["width"], stage["y"] - 20)
    page.mouse.up()
    page.locator(".handle").last.press("Shift+ArrowDown")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#status")).to_have_text("Saved in site.toml")
    line = read_site(client.box.site.path).cameras[0].place
    assert (line.x1, line.y1, line.x2, line.y2) == pytest.approx((0.4, 0, 0.5, 0.95), abs=0.01)
    expect(page.locator("#count-in")).not_to_have_text("0")
    in_x, out_x = (float(label.get_attribute("x")) for label in page.locator("#shape text").all())
    assert (in_x > out_x) == (line.inward[0] > 0)

    page.get_by_role("button", name="Zone").click()
    page.get_by_role("button", name="Add a corner").click()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#status")).to_have_text("Saved in site.toml")
    page.reload()
    expect(page.locator(".handle")).to_have_count(5)


def test_signing_in_and_trying_photos(start, page, tmp_path):
    client = start(token="a-token-for-the-tests")
    page.goto(client.address)
    page.get_by_label("Token").fill("a-token-for-the-tests")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No cameras yet")).to_be_visible()
    page.get_by_role("link", name="Try", exact=True).click()
    page.wait_for_load_state()
    (tmp_path / "<b>.jpg").write_text("not a photo")
    files = [PORTRAIT, save_noise(tmp_path / "noise.png", 0), tmp_path / "<b>.jpg"]
    page.locator("#files").set_input_files(files)
    expect(page.locator("article .badge")).to_have_text(["1 face", "No face", "Not read"])
    expect(page.locator("article h2").last).to_have_text("<b>.jpg")
    expect(page.locator("article .box")).to_have_count(1)
    expect(page.locator("article tbody")).to_contain_text("male")
