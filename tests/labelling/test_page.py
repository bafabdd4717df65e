import httpx
import pytest
from pictures import TINY
from serving import chromium, served, wait_for

import softbio
from softbio.data.reading import read_dataset
from softbio.runs.folder import RunFolder
from softbio.server.labelling import create_label_app

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=120_000)


def names(page):
    expect(page.locator(".tile")).to_have_count(12)
    wait_for(lambda: page.evaluate("[...document.images].every(image => image.complete)"))
    return [image.get_attribute("alt") for image in page.locator(".tile img").all()]


def test_from_an_empty_label_file_to_a_model(folder, truth, tmp_path):
    (output := tmp_path / "labels.csv").touch()
    app = create_label_app(folder, output, train_options=TINY | {"steps": 100})
    with served(app) as address, chromium() as browser:
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        page.get_by_text("Something else").click()
        page.get_by_label("Name").fill("Tint")
        page.get_by_label("Classes, with").fill("red, <b>blue")
        page.get_by_text("Start labelling").click()
        expect(page.locator("#heading")).to_have_text("tint")
        expect(page.locator("#background")).to_be_empty()
        for done in range(0, 84, 12):
            shown = names(page)
            guesses = page.locator(".tile.guessed")
            assert guesses.count() == (9 if done >= 24 else 0)
            assert done == 0 or len(read_dataset(output).samples) == done  # and no guess
            for tile, name in zip(page.locator(".tile").all(), shown, strict=True):
                is_red = truth[name].label("tint") == "red"
                guess = tile.locator(".guess").all_inner_texts()
                is_right = guess == ["red" if is_red else "<b>blue"]
                page.keyboard.press("ArrowRight" if is_right else "1" if is_red else "2")
            page.keyboard.press("Enter")
            expect(page.locator(".tile img").first).not_to_have_attribute("alt", shown[0])
        expect(page.locator("#score-note")).to_contain_text("from 21 blind")

        page.get_by_role("link", name="Train").click()
        page.get_by_role("button", name="Train").click()
        expect(page.locator("#training-heading")).not_to_have_text("Train a model")
        expect(page.locator("#running")).to_be_hidden()
        assert page.inner_text("#training-heading") == "Your model is ready", page.inner_text(
            "main"
        )
        with page.expect_download() as download:
            page.get_by_text("Download the model").click()
        download.value.save_as(model := tmp_path / "model.onnx")
        page.goto(f"{address}/report")
        expect(page.locator("th:first-child").first).to_have_css("text-align", "left")
        assert not errors

    samples = {sample.path: sample for sample in read_dataset(output).samples}
    for path, sample in samples.items():
        assert sample.label("tint").endswith(truth[path.rpartition("/")[2]].label("tint"))
    records = RunFolder(tmp_path / "runs/tint-1").read_split()
    apart = {r.path for r in records if r.role in ("test", "calibration")}
    assert apart == {path for path, sample in samples.items() if sample.picked == "random"}
    results = softbio.Predictor(model, crops=True).predict_many(folder / name for name in truth)
    right = [
        result.faces[0].classes["tint"][0].endswith(sample.label("tint"))
        for result, sample in zip(results, truth.values(), strict=True)
    ]
    assert sum(right) > 0.85 * len(right)


def test_ages_skip_zoom_and_undo(folder, tmp_path):
    output = tmp_path / "labels.csv"

    def saved():
        return [s.label("age") for s in read_dataset(output).samples] if output.exists() else []

    with served(create_label_app(folder, output, "age")) as address, chromium() as browser:
        page = browser.new_page()
        page.goto(address)
        names(page)
        page.keyboard.type("34\n3-9\n")
        page.locator(".tile select").nth(2).select_option("70+")
        wait_for(lambda: saved() == ["34", "3-9", "70+"])
        expect(page.locator(".tile input").nth(3)).to_be_focused()
        page.keyboard.type("400\n")
        expect(page.get_by_role("alert").last).to_contain_text("from 0 to 130")
        page.keyboard.press("s")
        expect(page.locator(".tile").nth(3)).to_contain_text("Skipped")
        page.keyboard.press("z")
        expect(page.get_by_role("dialog")).to_be_visible()
        page.keyboard.press("Escape")
        page.keyboard.type("uu")
        wait_for(lambda: saved() == ["34", "3-9"])
        page.reload()
        expect(page.locator(".tile.saved")).to_have_count(2)
        expect(page.locator(".tile.skipped")).to_have_count(0)


def test_requests_that_are_refused_save_nothing(folder, tmp_path):
    app = create_label_app(folder, output := tmp_path / "labels.csv", "gender")
    with served(app) as address, httpx.Client(base_url=address, trust_env=False) as client:
        card = client.get("/api/state").json()["cards"][0]["id"]

        def answer(labels, **headers):
            return client.post("/api/answers", json={"labels": labels}, headers=headers).status_code

        assert answer({card: "male"}, origin="http://elsewhere.example") == 403
        assert answer({card: "cat"}) == answer({card: "male", 9999: "male"}) == 422
        assert client.get("/images/-1").status_code == client.get("/model.onnx").status_code == 404
        assert "label some images" in client.post("/api/train").json()["detail"]
        assert not output.exists()
        assert answer({card: "male"}) == 200
