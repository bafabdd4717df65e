import pytest

torch = pytest.importorskip("torch")

from softbio.runtime.int8_linear import Int8Linear  # noqa: E402


@pytest.fixture
def linear():
    torch.manual_seed(0)
    return torch.nn.Linear(256, 64).requires_grad_(False)


def test_a_very_large_channel_does_not_wipe_out_the_rest(linear):
    tokens = torch.randn(2, 20, 256)
    tokens[..., 5], linear.weight[:, 5] = 60, 0
    wanted = linear(tokens)
    assert (Int8Linear(linear)(tokens) - wanted).norm() < 0.07 * wanted.norm()


def test_a_token_does_not_depend_on_the_others_in_its_batch(linear):
    tokens = torch.randn(3, 256) * torch.tensor([[1], [1000], [0]])
    together = Int8Linear(linear)(tokens)
    assert torch.allclose(together[0], Int8Linear(linear)(tokens[:1])[0], atol=1e-5)
    assert torch.equal(together[2], linear.bias)
