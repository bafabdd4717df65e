"""Write a network as `model.onnx`, and build the network again from that file.

Batch norm is left unfolded and weights keep their torch names, so the one file serves both to
predict and to train from. ONNX Runtime folds it when it loads the file.
"""

import copy
import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from softbio.core.errors import SoftbioError, first_line
from softbio.core.files import PathLike, atomic
from softbio.runtime.model import INPUT, Model, ModelInfo, serialise
from softbio.training.networks.network import Architecture, Network

_FP16_FROM = 256  # tensors with more values than this, bar batch norm's, are stored in 16 bits
_TOLERANCE = 2e-3


class Deployed(nn.Module):
    """uint8 [batch, height, width, 3] in; each task's probabilities out."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        network = self.network
        images = network.centre(image.permute(0, 3, 1, 2).float() * (1 / 255))
        logits = network.classify(network.backbone(network.normalise(images)))
        return tuple(part.softmax(dim=1) for part in logits)


def to_onnx(
    module: nn.Module, example: Tensor, name: str, outputs: Sequence[str], free: dict[int, str]
) -> onnx.ModelProto:
    """Export `module`, rounding its large weights to 16 bits in place, as the file stores them."""
    for parameter in module.parameters():
        if parameter.ndim > 1 and parameter.numel() > _FP16_FROM:
            parameter.data = parameter.data.half().float().contiguous()
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            (example,),
            buffer,  # type: ignore[arg-type]
            input_names=[name],
            output_names=list(outputs),
            dynamic_axes={name: free},
            opset_version=17,
            do_constant_folding=False,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    casts = {}
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.ndim > 1 and values.size > _FP16_FROM:
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), tensor.name))
            casts[tensor.name] = f"{tensor.name}.float"
    for node in model.graph.node:
        node.input[:] = [casts.get(source, source) for source in node.input]
        node.doc_string = ""
    for stored, widened in casts.items():
        model.graph.node.insert(
            0, helper.make_node("Cast", [stored], [widened], to=onnx.TensorProto.FLOAT)
        )
    return model


def write_model(path: Path, network: Network, info: ModelInfo, faces: np.ndarray) -> None:
    """Write the file only if it gives the torch model's answers on `faces`, which are real."""
    deployed = Deployed(copy.deepcopy(network).cpu())
    example = torch.from_numpy(faces)
    # Numbered, since a class column may have the name of anything else in the graph.
    names = [
        t.name if t.name in ("gender", "age") else f"class_{i}" for i, t in enumerate(info.tasks)
    ]
    try:
        model = to_onnx(deployed, example[:2], INPUT, names, {0: "faces"})
    except torch.onnx.OnnxExporterError as error:
        raise SoftbioError(
            f"this backbone cannot be written as ONNX: {first_line(error)}"
        ) from error
    for output in model.graph.output:
        output.type.tensor_type.shape.dim[0].dim_param = "faces"
    with atomic(path) as partial, torch.no_grad():
        partial.write_bytes(serialise(model, info))
        pairs = zip(Model(partial)(faces).values(), deployed(example), strict=True)
        gap = np.max([np.abs(written - trained.numpy()).max() for written, trained in pairs])
        if not gap <= _TOLERANCE:
            raise SoftbioError(f"the ONNX model differs from the trained one by {gap:.3g}")


def load_network(source: PathLike | None) -> tuple[Network, ModelInfo]:
    model = Model(source)
    info = model.info
    if "architecture" not in info.training:
        raise SoftbioError(f"{model.path} is an int8 export; give the model that it was made from")
    graph = onnx.load_from_string(model.path.read_bytes()).graph
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:  # the exporter stores equal tensors once
        if node.op_type in ("Cast", "Identity") and node.input[0] in values:
            values[node.output[0]] = values[node.input[0]]
    architecture = Architecture(**info.training["architecture"])
    network = Network(architecture, info.tasks, (info.crop.height, info.crop.width))
    weights = {name.removeprefix("network."): torch.tensor(value) for name, value in values.items()}
    absent = network.load_state_dict(weights, strict=False).missing_keys
    if absent := [name for name in absent if not name.endswith("num_batches_tracked")]:
        raise SoftbioError(f"{model.path} lacks {absent[0]}; use the timm release that trained it")
    return network.eval(), info
