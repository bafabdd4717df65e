import pytest
import torch
from pictures import TINY
from torch import nn

import softbio
from softbio.training.engine import small_maps
from softbio.training.engine.small_maps import quick_on_small_maps


@pytest.fixture
def products(monkeypatch):
    """The shapes of the maps that were convolved by a matrix product, as if on AVX2."""
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    shapes, taps = [], small_maps._taps
    monkeypatch.setattr(
        small_maps, "_taps", lambda shape, *rest: shapes.append(shape) or taps(shape, *rest)
    )
    return shapes


@pytest.mark.parametrize(
    ("shape", "layout", "quick"),
    [
        ((3, 3), {"kernel_size": 5, "padding": 2}, True),
        ((2, 4), {"kernel_size": 5, "padding": 2, "stride": 2}, True),
        ((1, 1), {"kernel_size": 3, "padding": 1}, True),
        ((3, 3), {"kernel_size": 5, "padding": 4, "dilation": 2}, True),
        ((3, 3), {"kernel_size": 5, "padding": "same"}, True),
        ((6, 6), {"kernel_size": 5, "padding": 2}, False),
        ((3, 3), {"kernel_size": 5, "padding": 2, "bias": True}, False),
        ((3, 3), {"kernel_size": 5, "padding": 2, "groups": 4}, False),
        ((3, 3), {"kernel_size": 5, "padding": 2, "padding_mode": "replicate"}, False),
    ],
)
def test_results_and_gradients_are_torchs_own(products, shape, layout, quick):
    layer = nn.Conv2d(8, 8, **{"groups": 8, "bias": False} | layout)
    maps = torch.randn(5, 8, *shape, requires_grad=True)

    def results():
        result = layer(maps)
        return result, *torch.autograd.grad(result.square().sum(), (maps, layer.weight))

    wanted = results()
    with quick_on_small_maps(layer):
        torch.testing.assert_close(results(), wanted, atol=1e-4, rtol=1e-4)
    assert products == [shape] * quick
    assert type(layer) is nn.Conv2d


def test_avx512_is_left_to_torch(products, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    with quick_on_small_maps(layer := nn.Conv2d(8, 8, 5, padding=2, groups=8, bias=False)):
        layer(torch.randn(5, 8, 3, 3))
    assert products == []


def test_training_uses_it(products, shapes, tmp_path):
    options = {"backbone": "mobilenetv3_small_050", "size": 32, "steps": 2, "task": "gender"}
    softbio.train(shapes, out=tmp_path, **TINY | options | {"method": "supervised"})
    assert set(products) == {(1, 1), (2, 2), (4, 4)}
