"""Weighted box fusion: the candidates for one face become their mean, with their best score."""

import numpy as np

from softbio.faces.candidates import BOX, SCORE
from softbio.media.geometry import areas, intersections

_SAME_FACE = 0.35  # IoU with a better candidate; neighbours in a crowd overlap less
_INSIDE = 0.7  # of the smaller box; a part of a face is not another face
_AVERAGED = 0.6  # IoU; a poorer fit is dropped, and not averaged in
_AT_ONCE = 64  # best candidates compared with all others in one step, which bounds the memory


def fuse(candidates: np.ndarray) -> np.ndarray:
    """[n, 16] in; a row for each face out, best first."""
    remaining = candidates[np.argsort(-candidates[:, SCORE])]
    faces = [remaining[:0]]
    while len(remaining):
        sizes = areas(remaining[:, BOX])
        best_sizes = sizes[:_AT_ONCE, None]
        shared = intersections(remaining[:_AT_ONCE, BOX], remaining[:, BOX])
        overlap = shared / (sizes + best_sizes - shared + 1e-9)
        np.fill_diagonal(overlap, 1)
        apart = (overlap < _SAME_FACE) & (shared < _INSIDE * np.minimum(sizes, best_sizes))
        free, leaders, clusters = np.ones(len(remaining), bool), [], []
        for index in range(len(best_sizes)):
            if free[index]:
                leaders.append(index)
                clusters.append(free)
                free = free & apart[index]
        # The fourth power lets the surest candidates decide where the landmarks are.
        weights = (overlap[leaders] >= _AVERAGED) * np.array(clusters) * remaining[:, SCORE] ** 4
        means = weights @ remaining / weights.sum(axis=1, keepdims=True)
        means[:, SCORE] = remaining[leaders, SCORE]
        faces.append(means)
        remaining = remaining[free]
    return np.concatenate(faces)
