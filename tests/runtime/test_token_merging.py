import pytest

torch = pytest.importorskip("torch")

from transformers import SiglipVisionConfig, SiglipVisionModel  # noqa: E402

from softbio.runtime.token_merging import merge, pooled_features  # noqa: E402


@pytest.fixture
def tower():
    torch.manual_seed(0)
    config = SiglipVisionConfig(
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        image_size=64,
        patch_size=16,
    )
    model = SiglipVisionModel(config)
    return getattr(model, "vision_model", model).eval().requires_grad_(False)


def test_with_nothing_merged_the_features_are_the_published_networks(tower):
    images = torch.randn(3, 3, 64, 64)
    torch.testing.assert_close(pooled_features(tower, images, 0), tower(images).pooler_output)


def test_merging_equal_patches_changes_nothing(tower):
    tower.embeddings.position_embedding.weight.zero_()
    images = torch.randn(3, 3, 64, 64)
    images[:, :, :48] = 0.5
    torch.testing.assert_close(pooled_features(tower, images, 3), tower(images).pooler_output)


def test_the_most_alike_tokens_become_their_mean_by_size():
    tokens = torch.tensor([[[1.0, 0], [1, 1], [0, 4], [0, 8]]])
    merged, sizes = merge(tokens, torch.tensor([[[1.0], [1], [3], [1]]]), tokens, 1)
    assert merged.tolist() == [[[1, 0], [1, 1], [0, 5]]]
    assert sizes.flatten().tolist() == [1, 1, 4]
