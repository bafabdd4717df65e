import sqlite3
from dataclasses import replace

import numpy as np
import pytest

from softbio.core.tasks import AGE, AGE_BANDS, GENDER, YEARS, band_index, years_within
from softbio.counting.ages import age_confusion, corrected_bands
from softbio.counting.counter import size_warnings
from softbio.counting.rows import AGE_COLUMNS, GENDER_AGE_COLUMNS, SHARE_COLUMNS, totals_row
from softbio.counting.totals import MAX_FIELDS, SUM_FIELDS, Totals
from softbio.media.geometry import Crop
from softbio.runtime.info import ModelInfo

RATES = {"female": [930, 1000], "male": [930, 1000]}
INFO = ModelInfo((GENDER, AGE), Crop(96, 96), gender_rates=RATES)


def crowd(random, women, men, separation=3.0, height=1000, lean=0.0, info=INFO):
    """A model whose logits are normal for each gender, and calibrated but for `lean`."""
    sign = np.repeat([1, -1], [women, men])
    logits = separation * (sign * separation / 2 + random.normal(size=len(sign)))
    totals = Totals()
    for p in 1 / (1 + np.exp(-logits / (1 - 5 / height) - lean)):
        totals.add_face(
            {"gender": np.array([p, 1 - p]), "age": years_within((20, 39))}, height, info
        )
    return totals


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
@pytest.mark.parametrize(("separation", "height", "width"), [(3, 200, 0.12), (2, 26, 0.23)])
def test_the_interval_covers_the_truth_for_clear_and_small_faces(share, separation, height, width):
    random, women = np.random.default_rng(0), round(200 * share)
    rows = [totals_row(crowd(random, women, 200 - women, separation, height)) for _ in range(30)]
    estimate, low, high = np.array([[row[name] for name in SHARE_COLUMNS] for row in rows]).T
    assert estimate.mean() == pytest.approx(share, abs=0.015)
    assert np.mean((low <= share) & (share <= high)) >= 0.9
    assert width / 2 < np.mean(high - low) < width


def test_a_model_that_leans_to_one_gender_is_corrected():
    info = replace(INFO, gender_rates={"female": [841, 1000], "male": [977, 1000]})
    row = totals_row(crowd(np.random.default_rng(0), 1500, 1500, lean=-1.5, info=info))
    assert row["female_share"] == pytest.approx(0.5, abs=0.015)


def test_a_model_with_no_known_rates_gets_no_interval():
    totals = crowd(np.random.default_rng(0), 30, 70, 8, info=replace(INFO, gender_rates=None))
    assert [totals_row(totals)[name] for name in SHARE_COLUMNS] == pytest.approx(
        [0.3, 0, 1], abs=0.01
    )


def test_many_small_windows_add_up_to_the_usual_share():
    random = np.random.default_rng(0)
    singles = [crowd(random, int(n % 10 == 0), int(n % 10 > 0), 2.3) for n in range(1500)]
    female = [totals_row(totals, expected_share=0.1)["female_share"] for totals in singles]
    assert np.mean(female) == pytest.approx(0.1, abs=0.02)


def test_totals_add_up_in_sql():
    random = np.random.default_rng(0)
    parts = [replace(crowd(random, n, 5), peak_occupancy=n, zone_seconds=60) for n in range(6)]
    database, names = sqlite3.connect(":memory:"), [*SUM_FIELDS, *MAX_FIELDS]
    database.execute(f"create table minutes ({', '.join(names)})")
    insert = f"insert into minutes values ({', '.join(':' + name for name in names)})"
    database.executemany(insert, [part.to_dict() for part in parts])
    sums = [f"{'max' if name in MAX_FIELDS else 'sum'}({name})" for name in names]
    summed = database.execute(f"select {', '.join(sums)} from minutes").fetchone()
    database.close()
    row = totals_row(Totals.from_dict(dict(zip(names, summed, strict=True))))
    assert row == totals_row(sum(parts, Totals()))
    assert (row["faces"], row["peak_occupancy"], row["female"] + row["male"]) == (45, 5, 45)
    assert sum(row[name] for name in GENDER_AGE_COLUMNS[:9]) == pytest.approx(
        row["female"], abs=0.3
    )
    assert sum(row[name] for name in AGE_COLUMNS) == pytest.approx(45, abs=0.3)


def judged(random, ages):
    """A model that is unsure by seven years, and takes older people for younger."""
    guesses = 0.85 * ages + 3 + random.normal(0, 4, len(ages))
    years = np.exp(-0.5 * ((YEARS - guesses[:, None]) / 6) ** 2)
    return years / years.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("span", [(10, 30), (50, 85)])
def test_age_bands_are_corrected_for_the_models_errors(span):
    random = np.random.default_rng(0)
    held_out, ages = random.integers(0, 85, 2000), random.integers(*span, 400)
    confusion = age_confusion(judged(random, held_out), np.eye(len(YEARS))[held_out])
    truth, errors = np.bincount(band_index(ages, AGE_BANDS), minlength=len(AGE_BANDS)), []
    for known in (None, confusion):
        info, totals = ModelInfo((AGE,), Crop(96, 96), age_confusion=known), Totals()
        for years in judged(random, ages):
            totals.add_face({"age": years}, 100, info)
        row = totals_row(totals)
        bands = np.array([row[name] for name in AGE_COLUMNS])
        assert (bands.min() >= 0, round(bands.sum()), row["female"]) == (True, 400, None)
        errors.append(np.abs(bands - truth).sum())
    assert errors[1] < errors[0] / 2


def test_the_age_correction_does_not_turn_noise_into_a_zigzag(predictor):
    confusion = predictor.model.info.age_confusion
    at_25, at_35, at_45 = (corrected_bands(np.eye(len(YEARS))[a], confusion) for a in (25, 35, 45))
    assert np.abs(at_25 - 2 * at_35 + at_45).sum() < 7  # uncorrected, it is 4


def test_mostly_small_faces_get_a_warning():
    assert "closer" in size_warnings(Totals(faces=3, too_small=9))[0]
    assert not size_warnings(Totals(faces=9, too_small=3))
