"""Replay a network's training pass as a CUDA graph.

A small network keeps a GPU waiting while Python launches hundreds of tiny kernels. A graph
launches them all at once.
"""

import warnings

import torch
from torch import Tensor, nn

from softbio.training.engine.batch_norm import keeping_statistics

# Gradients arrive from the stream that the graph was captured on, which is as it should be.
warnings.filterwarnings("ignore", "The AccumulateGrad node's stream")


class CudaGraphRunner:
    """Calls `module`, in bfloat16 if `use_bf16`. At most one training pass may precede a backward."""

    def __init__(self, module: nn.Module, use_bf16: bool) -> None:
        self._module, self._use_bf16 = module, use_bf16
        self._graphs: dict[torch.Size, nn.Module] = {}

    def __call__(self, inputs: Tensor, training: bool) -> Tensor:
        if not inputs.is_cuda:
            return self._module(inputs)
        with torch.autocast("cuda", torch.bfloat16, self._use_bf16, cache_enabled=False):
            if not (training and torch.is_grad_enabled()):
                return self._module(inputs)
            if inputs.shape not in self._graphs:
                self._graphs[inputs.shape] = self._capture(inputs)
            return self._graphs[inputs.shape](inputs)

    def _capture(self, inputs: Tensor) -> nn.Module:
        graph = nn.Sequential(self._module)  # capturing replaces the forward of what it is given
        with keeping_statistics(graph):  # the rehearsal passes are not training
            torch.cuda.make_graphed_callables(graph, (inputs.clone(),), allow_unused_input=True)
        return graph
