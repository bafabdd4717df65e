import os
import pickle
import sys

import numpy as np
import pytest
from pictures import PORTRAIT, table
from walking import BLUE, RED, film, frames, path, view

import softbio
from softbio.core.tasks import years_within
from softbio.counting.counter import Counter
from softbio.data.reading import read_dataset
from softbio.media.geometry import resize
from softbio.media.images import load_image

torch = pytest.importorskip("torch")

from safetensors.torch import save_file  # noqa: E402
from transformers import SiglipVisionConfig, SiglipVisionModel  # noqa: E402

from softbio.runtime import large, large_network  # noqa: E402


@pytest.fixture(scope="module")
def small_tower(tmp_path_factory):
    """A download of SigLIP's own kind and width, with one thin layer of random weights."""
    folder = tmp_path_factory.mktemp("model") / "snapshots/revision"
    config = SiglipVisionConfig(
        hidden_size=1024,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        image_size=256,
        patch_size=64,
    )
    config.save_pretrained(folder)
    model = SiglipVisionModel(config)
    weights = getattr(model, "vision_model", model).state_dict()
    save_file({f"vision_model.{n}": w for n, w in weights.items()}, folder / "model.safetensors")
    return folder


@pytest.fixture
def asked(small_tower, monkeypatch):
    """Each face that the tower is asked about."""
    faces, call = [], large_network.Tower.__call__

    def record(self, batch, unmerged):
        faces.extend(batch)
        return call(self, batch, unmerged)

    monkeypatch.setattr(large_network, "download", lambda: small_tower)
    monkeypatch.setattr(large_network.Tower, "__call__", record)
    return faces


def test_only_doubtful_faces_reach_the_large_network(asked, fairface):
    paths = sorted((fairface / "val").iterdir())[:60]
    predictor = pickle.loads(pickle.dumps(softbio.Predictor("large", crops=True)))
    predictor.model._head.maps["age"].bias[100] += 1000  # marks its answers
    both = softbio.Predictor(crops=True), predictor
    quick, slow = ([result.faces[0] for result in each.predict_many(paths)] for each in both)
    clear = [i for i, face in enumerate(slow) if face.age < 99]
    assert 30 < len(asked) == len(paths) - len(clear) < 57
    for i in clear:
        assert slow[i].age == pytest.approx(quick[i].age, abs=0.01)
        assert slow[i].p_female == pytest.approx(quick[i].p_female, abs=1e-4)


@pytest.mark.parametrize("source", ["photo", "loose crop", "video"])
def test_the_large_network_sees_a_persons_clothes(asked, monkeypatch, source):
    monkeypatch.setattr(large, "SURE", 1.1)
    predictor = softbio.Predictor("large")
    if source == "photo":
        predictor.predict(view((240, BLUE)))
    elif source == "loose crop":
        picture = view((240, BLUE))
        ((left, top, width, height),) = [face.box for face in softbio.Predictor().predict(picture)]
        x, y = left + width // 2, top + height // 2
        predictor.predict(picture[y - height : y + height, x - height : x + height], crops=True)
    else:
        tracker, walk = softbio.Tracker(predictor), path((0, 60), (2, 300))
        for number, picture in enumerate(film(2, lambda t: view((walk(t), BLUE)))):
            tracker.update(picture, number / 10)
    assert (asked[0] == BLUE).all(axis=2).mean() > 0.03


def test_a_face_that_fills_its_photo_gets_no_made_up_surroundings(asked, monkeypatch):
    monkeypatch.setattr(large, "SURE", 1.1)
    predictor, close = softbio.Predictor("large", threads=1), load_image(PORTRAIT)[100:350, 140:390]
    assert [len(result.faces) for result in predictor.predict_many([close, PORTRAIT])] == [1, 1]
    (landmarks,) = predictor.detector(close).landmarks
    np.testing.assert_array_equal(asked[0], predictor.model.info.crop.align(close, landmarks))


def test_in_a_photo_a_clear_face_gets_the_defaults_answer(asked, monkeypatch):
    monkeypatch.setattr(large.LargeModel, "is_doubtful", lambda *_: np.array([False]))
    (quick,), (slow,) = (softbio.Predictor(name).predict(PORTRAIT) for name in ("default", "large"))
    assert (slow.age, slow.p_female) == (quick.age, quick.p_female)


def test_with_vnni_the_tower_runs_in_int8_and_sees_the_same(asked, monkeypatch):
    faces = resize(load_image(PORTRAIT), 256, 256)[None]
    features = []
    for vnni in (False, True):
        monkeypatch.setattr(torch.cpu, "get_capabilities", {"avx512_vnni": vnni}.copy)
        features.append(large_network.Tower()(faces, np.array([True]))[0])
    assert not torch.equal(*features)
    assert torch.dot(*features) > 0.999


def test_a_face_of_doubtful_gender_keeps_all_its_tokens(asked, monkeypatch):
    model = softbio.Predictor("large").model
    faces = np.random.default_rng(0).integers(0, 256, (3, 256, 256, 3), np.uint8)
    quick = {
        "gender": np.float32([[0.99, 0.01], [0.4, 0.6], [0.02, 0.98]]),
        "age": np.tile(years_within((20, 40)), (3, 1)).astype(np.float32),
    }
    monkeypatch.setattr(large_network, "MERGED_PER_LAYER", 6)  # of this tower's 16
    usual = model.reconsider(faces, quick)["age"]
    monkeypatch.setattr(large_network, "MERGED_PER_LAYER", 0)
    unmerged = model.reconsider(faces, quick)["age"]
    assert np.isclose(usual, unmerged, atol=1e-5).all(axis=1).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("p_female", "youngest", "oldest", "doubtful"),
    [(0.99, 21, 28, False), (0.8, 21, 28, True), (0.99, 26, 33, True), (0.01, 72, 85, True)],
)
def test_a_face_is_doubtful_for_its_gender_its_band_or_its_years(
    p_female, youngest, oldest, doubtful
):
    answers = {
        "gender": np.array([[p_female, 1 - p_female]]),
        "age": years_within((youngest, oldest))[None],
    }
    assert large.LargeModel.is_doubtful(answers).tolist() == [doubtful]


def test_a_track_gets_at_most_two_opinions_and_shows_them(asked, monkeypatch):
    monkeypatch.setattr(large, "SURE", 1.1)
    predictor = softbio.Predictor("large")
    predictor.model._head.maps["age"].bias[3] += 1000
    walk = path((0, 60), (4, 400))
    counter = Counter(predictor, live=False)
    for frame in frames(film(4, lambda t: view((walk(t), RED, round(50 + 30 * t))))):
        counter.update(frame)
    assert len(asked) == 2
    assert [face.age for face in counter.faces()] == pytest.approx([3])
    (window,) = counter.close()
    assert window.row()["age_3_9"] > 0.6


def test_the_download_is_announced_and_a_failure_explained(cli, monkeypatch):
    def refuse(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr(large_network, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(large_network, "snapshot_download", refuse)
    done = cli("predict", PORTRAIT, "--model", "large")
    assert (done.code, done.out) == (2, "")
    assert "downloading google/siglip2-large-patch16-256 (3.5 GB)" in done.err
    assert "no route" in done.err


def test_a_damaged_download_names_the_folder_to_delete(small_tower, tmp_path, monkeypatch):
    (folder := tmp_path / "snapshots/revision").mkdir(parents=True)
    for file in small_tower.iterdir():
        (folder / file.name).write_bytes(file.read_bytes()[:100_000])
    monkeypatch.setattr(large_network, "download", lambda: folder)
    with pytest.raises(softbio.SoftbioError, match=f"damaged.*delete {tmp_path} and"):
        softbio.Predictor("large")


def test_without_torch_the_extra_is_named(cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "softbio.runtime.large")
    monkeypatch.setitem(sys.modules, "torch", None)
    assert 'pip install ".[large]"' in cli("predict", PORTRAIT, "--model", "large").err


@pytest.mark.parametrize("command", [("export", "large"), ("benchmark", "--model", "large")])
def test_what_needs_one_file_refuses_it(cli, command):
    done = cli(*command)
    assert done.code == 2
    assert "serves only to predict, count and evaluate" in done.err


@pytest.mark.skipif(
    not os.environ.get("SOFTBIO_TEST_LARGE"), reason="set SOFTBIO_TEST_LARGE to download 3.5 GB"
)
def test_the_real_network_mends_the_defaults_errors(cli, fairface):
    try:
        large_network.download()
    except softbio.SoftbioError as error:
        pytest.skip(str(error))
    adults = [s for s in read_dataset(fairface).samples if s.split != "train" and s.age[0] >= 20]
    results = softbio.Predictor(crops=True).predict_many(sample.path for sample in adults)
    right = np.array(
        [
            r.faces[0].probabilities["gender"][int(s.gender == "male")]
            for s, r in zip(adults, results, strict=True)
        ]
    )
    wrong = [adults[index] for index in np.flatnonzero((right > 0.2) & (right < 0.5))[:20]]
    rows = table(cli("predict", *(s.path for s in wrong), "--crops", "--model", "large").out)
    female = {row["source"]: float(row["p_female"]) > 0.5 for row in rows}
    assert sum(female[s.path] == (s.gender == "female") for s in wrong) >= 5 / 8 * len(wrong)
