"""Read the values inside an ONNX graph as it runs."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx
import onnxruntime
from onnx import helper

Feed = dict[str, np.ndarray]


def probe(
    model: onnx.ModelProto, names: Sequence[str], feeds: Sequence[Feed]
) -> Iterator[tuple[str, np.ndarray]]:
    """Each named tensor and its values, for one feed after another."""
    if not names:
        return
    opened = onnx.ModelProto()
    opened.CopyFrom(model)
    del opened.graph.output[:]
    opened.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = onnxruntime.InferenceSession(
        opened.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    for feed in feeds:
        yield from zip(names, session.run(None, feed), strict=True)
