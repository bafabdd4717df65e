"""The female share of a crowd, corrected for how often the model errs on faces like its own.

Each face is reduced to its evidence: the log of how much likelier the model's answer is for a
woman than for a man. A crowd is a histogram of evidence, which adds up across windows, cameras
and models. The share follows from the histogram by Bayes' rule.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

# The middles of the histogram's bins. Past the outer ones, labels are wrong more often than models.
EVIDENCE = np.arange(-5.5, 6)
# Small faces deserve less trust than the model gives them. On held-out FairFace training faces,
# shrunk and blurred to 28, 37, 52 and 100 px, the best scale for its logit was 1 - 5 / height.
_BLUR_PIXELS = 5
# A camera's faces differ from the calibration faces in pose, light and population. The interval
# allows for evidence that is this much too strong, or shifted this far (one standard deviation).
_SCALE_DOUBT, _SHIFT_DOUBT = 0.15, 0.2
_Z95 = 1.96

# Candidate shares, spaced as Jeffreys' prior weighs them.
_SHARES = np.sin(np.linspace(0, np.pi / 2, 402)[1:-1]) ** 2
_LOG_ODDS = np.log(_SHARES / (1 - _SHARES))
_LOG_SHARES = np.log([_SHARES, 1 - _SHARES])
# [calibration, share, bin], for the calibration as it is, too strong, and shifted.
_LOGITS = (
    np.array([EVIDENCE, EVIDENCE * (1 - _SCALE_DOUBT), EVIDENCE + _SHIFT_DOUBT])[:, None]
    + _LOG_ODDS[:, None]
)
_LOG_LIKELIHOOD = np.logaddexp(0, _LOGITS) + _LOG_SHARES[1, :, None]
_P_FEMALE = 1 / (1 + np.exp(-_LOGITS))
_VARIANCE = _P_FEMALE[0] * (1 - _P_FEMALE[0])

GenderRates = dict[str, list[int]] | None  # as in `ModelInfo.gender_rates`


class Share(NamedTuple):
    estimate: float
    low: float  # with `high`, a 95% interval
    high: float


def weigh_face(p_female: float, height: float, rates: GenderRates) -> tuple[int, float]:
    """One face's bin of `EVIDENCE`, and the error in a share that its model's rates leave open.

    A model with no rates is taken at its word, and its error has no bound.
    """
    if not rates or not all(total for _, total in rates.values()):
        return (len(EVIDENCE) - 1 if p_female >= 0.5 else 0), 1.0
    counts = rates["female"], rates["male"]
    recalls = [(right + 0.5) / (total + 1) for right, total in counts]
    # A model that learned mostly from one gender leans toward it. If its logits are normal for
    # each gender, the two recalls say by how much.
    z_female, z_male = map(NormalDist().inv_cdf, recalls)
    lean = (z_female**2 - z_male**2) / 2
    p_female = min(max(p_female, 1e-6), 1 - 1e-6)
    evidence = (math.log(p_female / (1 - p_female)) - lean) * max(0, 1 - _BLUR_PIXELS / height)
    variance = max(r * (1 - r) / total for r, (_, total) in zip(recalls, counts, strict=True))
    doubt = math.sqrt(variance) / max(sum(recalls) - 1, 1e-3)
    return int(np.abs(EVIDENCE - evidence).argmin()), min(doubt, 1.0)


def female_share(histogram: np.ndarray, doubt: float, expected: float = 0.5) -> Share:
    """The share of women among the faces in `histogram`.

    Args:
        histogram: How many faces fall in each bin of `EVIDENCE`.
        doubt: The mean of what `weigh_face` gave them.
        expected: The share to expect beforehand. It weighs as much as one face, so it matters
            only in a small crowd, which would otherwise be drawn toward a half.
    """
    faces = float(histogram.sum())
    log_weights = _LOG_LIKELIHOOD @ histogram + (expected - 0.5) * _LOG_ODDS
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    women = _P_FEMALE @ histogram
    means = (weights * women).sum(axis=1)
    chance = weights[0] @ (_VARIANCE @ histogram + (women[0] - means[0]) ** 2)
    miscalibration = ((means - means[0]) ** 2).sum()
    margin = _Z95 * math.sqrt(chance + miscalibration + (doubt * faces) ** 2)
    mean = float(means[0])
    low, high = (min(max(round(end), 0), faces) for end in (mean - margin, mean + margin))
    return Share(mean / faces, min(low, mean) / faces, max(high, mean) / faces)
