import json
import os
import shutil
from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import noise, save_noise
from PIL import Image, ImageOps

import softbio
from softbio.data.crops import CropCache, FaceCropper
from softbio.data.fingerprints import Fingerprint, fingerprint_all
from softbio.data.samples import Sample
from softbio.data.splits import TRAINING, hold_out, reveal_labels
from softbio.media.geometry import Crop

rows = st.tuples(
    st.integers(0, 60),
    st.sampled_from(["female", "male", None]),
    st.none() | st.integers(0, 25).map(str),
    st.sampled_from([None, "train", "test"]),
)


def split(table, seed, labels=None):
    samples = [
        Sample(str(n), gender, None, subject, side)
        for n, (_, gender, subject, side) in enumerate(table)
    ]
    fingerprints = [Fingerprint(str(picture).encode(), 1, 1, bytes(256)) for picture, *_ in table]
    return reveal_labels(
        hold_out(samples, fingerprints, ["gender"], 0.25, seed), ["gender"], labels, 0.2, seed
    )


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(rows, min_size=5, max_size=60), st.booleans(), st.integers(0, 5))
def test_no_picture_or_subject_is_on_both_sides(table, given_split, seed):
    table = table if given_split else [(*row[:3], None) for row in table]
    entries = split(table, seed)
    for key in (lambda e: e.digest, lambda e: e.sample.subject):
        trained = {key(e) for e in entries if e.role in TRAINING}
        assert not trained & {key(e) for e in entries if e.role == "test"} - {None}
    assert all(e.role == "test" for e, row in zip(entries, table, strict=True) if row[3] == "test")
    assert entries == split(table, seed)


def test_labels_are_stratified_and_the_rest_erased():
    table = [(n, "female" if n % 10 == 0 else "male", None, None) for n in range(1000)]
    entries = split(table, 0, labels=100)
    visible = [e for e in entries if e.role != "test" and e.sample.gender]
    assert Counter(e.sample.gender for e in visible) == {"male": 90, "female": 10}
    assert Counter(e.role for e in entries) == {
        "labelled": 80,
        "calibration": 20,
        "unlabelled": 650,
        "test": 250,
    }
    assert entries != split(table, 1, labels=100)


def test_inspect_finds_copies_conflicts_and_leaks(cli, tmp_path):
    for seed in range(30):
        save_noise(tmp_path / f"train/male/{seed}.png", seed, (160, 160))
    (test := tmp_path / "test/female").mkdir(parents=True)
    shutil.copy(tmp_path / "train/male/0.png", test / "same.png")
    noise(1, (160, 160)).resize((70, 70)).save(test / "small.png")
    noise(2, (160, 160)).save(test / "compressed.jpg", quality=30)
    ImageOps.mirror(noise(3, (160, 160))).save(test / "mirrored.png")
    for shade in (90, 200):
        Image.new("L", (50, 50), shade).save(test / f"blank{shade}.png")
    (test / "bad.png").touch()
    done = cli("inspect", tmp_path, "--json")
    audit = json.loads(done.out)
    assert [audit[key] for key in ("images", "duplicates", "identical_groups", "leaks")] == [
        36,
        4,
        1,
        4,
    ]
    assert (audit["conflicts"], audit["unreadable"], done.code) == ({"gender": 4}, 1, 1)
    assert "4 held-out images" in cli("inspect", tmp_path).out


def test_the_cache_notices_a_changed_file_and_is_private(tmp_path):
    path = tmp_path / "a.bmp"

    def cached(seed):
        noise(seed).save(path)
        os.utime(path, (0, 0))
        fingerprints, _ = fingerprint_all([str(path)])
        return CropCache(FaceCropper(Crop(32, 32)), [str(path)], [fingerprints[str(path)].digest])[
            np.array([0])
        ][0]

    assert all(np.array_equal(cached(seed), noise(seed)) for seed in (0, 1))
    assert os.stat(os.environ["SOFTBIO_CACHE"]).st_mode & 0o077 == 0


def test_stills_of_one_room_are_not_copies_but_their_copies_are(tmp_path):
    for seed in range(20):
        still = noise(99, (768, 432))
        still.paste(noise(seed, (288, 288)).crop((0, 0, 72, 72)), (330 + seed, 120))
        still.save(tmp_path / f"{seed}.jpg", quality=90)
    still.resize((384, 216)).save(tmp_path / "copy.jpg", quality=60)
    assert softbio.inspect(tmp_path)["files"]["duplicates"] == [
        [str(tmp_path / "19.jpg"), str(tmp_path / "copy.jpg")]
    ]


def test_random_labels_test_and_calibrate_and_chosen_ones_never_do():
    samples = [
        Sample(str(n), "female" if n % 2 else "male", picked="random" if n < 20 else "chosen")
        for n in range(100)
    ]
    fingerprints = [Fingerprint(bytes([n]), 1, 1, bytes(256)) for n in range(100)]
    entries = hold_out(samples, fingerprints, ["gender"], 0.2, 0)
    entries = reveal_labels(entries, ["gender"], None, 0.2, 0)
    assert Counter((e.sample.picked, e.role) for e in entries) == {
        ("random", "test"): 10,
        ("random", "calibration"): 10,
        ("chosen", "labelled"): 80,
    }
