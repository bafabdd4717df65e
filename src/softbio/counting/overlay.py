"""Draw a line or zone, and the running totals, on a frame."""

import numpy as np

from softbio.counting.places import Line, Place, to_pixels
from softbio.counting.rows import totals_row
from softbio.counting.totals import Totals
from softbio.media.drawing import draw_label, draw_line, draw_panel, draw_polygon

_LABEL_OFFSET = 0.035  # of the frame's long side, from the line


def draw_place(canvas: np.ndarray, place: Place, totals: Totals) -> None:
    """In place, on a uint8 RGB array. A line's sides are labelled with the way that leads there."""
    corners = to_pixels(place, canvas.shape[:2])
    row = totals_row(totals)
    if isinstance(place, Line):
        draw_line(canvas, *corners)
        along = corners[1] - corners[0]
        inward = np.array([along[1], -along[0]]) / np.hypot(*along)
        offset = inward * _LABEL_OFFSET * max(canvas.shape)
        draw_label(canvas, "in", corners.mean(axis=0) + offset)
        draw_label(canvas, "out", corners.mean(axis=0) - offset)
        lines = [f"in {totals.inward:.0f}   out {totals.outward:.0f}"]
    else:
        draw_polygon(canvas, corners.tolist())
        lines = [f"entries {totals.faces:.0f}   peak {totals.peak_occupancy:.0f}"]
    if row["female"] is not None:
        lines.append(f"female {row['female']:.0f}   male {row['male']:.0f}")
    draw_panel(canvas, lines)
