"""Choose the few layers that an int8 graph leaves in float.

All channels of a layer's output share one 8-bit scale. Where a few of them span a far wider range
than the rest, the rest are rounded to almost nothing.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import onnx

from softbio.deploy.probing import Feed, probe

_UNEVEN = 12  # an output's whole range over its median channel's, which then gets 21 of 256 levels
_MOST_WEIGHTS = 0.1  # the share of the convolutions' weights that may stay in float


def float_layers(model: onnx.ModelProto, feeds: Sequence[Feed]) -> list[str]:
    """The names of the nodes that write or read an uneven output. `feeds` are real inputs."""
    nodes = model.graph.node
    sizes = {tensor.name: math.prod(tensor.dims) for tensor in model.graph.initializer}
    weights = {node.name: sizes.get(node.input[1], 0) for node in nodes if node.op_type == "Conv"}
    most = _MOST_WEIGHTS * sum(weights.values())
    chosen: set[str] = set()
    for output in _uneven_outputs(model, feeds):
        more = chosen | {node.name for node in nodes if output in (*node.input, *node.output)}
        if sum(weights.get(name, 0) for name in more) <= most:
            chosen = more
    return sorted(chosen)


def _uneven_outputs(model: onnx.ModelProto, feeds: Sequence[Feed]) -> list[str]:
    """The most uneven first. A ReLU's are not counted: its narrow channels are rarely active."""
    nodes = model.graph.node
    rectified = {node.input[0] for node in nodes if node.op_type == "Relu"}
    outputs = [node.output[0] for node in nodes if node.op_type in ("Conv", "Add")]
    outputs = [name for name in outputs if name not in rectified]
    extremes: dict[str, list[np.ndarray]] = defaultdict(list)
    for name, values in probe(model, outputs, feeds):
        if values.ndim == 4:
            extremes[name] += [values.min(axis=(0, 2, 3)), values.max(axis=(0, 2, 3))]
    unevenness = {
        name: np.ptp(found) / max(np.median(np.ptp(found, axis=0)), 1e-9)
        for name, found in extremes.items()
    }
    uneven = [name for name, value in unevenness.items() if value > _UNEVEN]
    return sorted(uneven, key=unevenness.__getitem__, reverse=True)
