"""Run SigLIP's image tower on fewer and fewer tokens (token merging; Bolya et al., 2023).

A token starts as one patch of the picture. Many are alike, such as those of a cheek or a wall, so
each layer joins the most alike. A token's size, the number of its patches, keeps its weight in attention.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def pooled_features(tower: Any, images: Tensor, merged_per_layer: int) -> Tensor:
    """The tower's pooled output. With no tokens merged, it is the published network's."""
    tokens = tower.embeddings(images)
    sizes = torch.ones_like(tokens[..., :1])
    for layer in tower.encoder.layers:
        attended, keys = _attend(layer.self_attn, layer.layer_norm1(tokens), sizes)
        tokens, sizes = merge(tokens + attended, sizes, keys, merged_per_layer)
        tokens = tokens + layer.mlp(layer.layer_norm2(tokens))
    tokens, head = tower.post_layernorm(tokens), tower.head
    probe = head.probe.expand(len(tokens), -1, -1)
    pooled, _ = head.attention(probe, tokens, tokens, key_padding_mask=sizes[..., 0].log())
    return (pooled + head.mlp(head.layernorm(pooled)))[:, 0]


def merge(tokens: Tensor, sizes: Tensor, keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Average `count` of the even tokens into the odd ones whose `keys` are most like theirs."""
    keys = F.normalize(keys, dim=2)
    likeness, partners = (keys[:, ::2] @ keys[:, 1::2].mT).max(dim=2, keepdim=True)
    order = likeness.argsort(dim=1, descending=True, stable=True)
    leaving, staying = order[:, :count], order[:, count:]
    sums = torch.cat([tokens * sizes, sizes], dim=2)
    even, odd = sums[:, ::2], sums[:, 1::2]
    moved = even.take_along_dim(leaving, dim=1)
    odd = odd.scatter_add(1, partners.gather(1, leaving).expand_as(moved), moved)
    sums = torch.cat([even.take_along_dim(staying, dim=1), odd], dim=1)
    return sums[..., :-1] / sums[..., -1:], sums[..., -1:]


def _attend(attention: Any, tokens: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
    """A layer's self-attention, and its keys."""
    queries, keys, values = (
        projection(tokens) for projection in (attention.q_proj, attention.k_proj, attention.v_proj)
    )
    q, k, v = (
        part.unflatten(2, (attention.num_heads, -1)).transpose(1, 2)
        for part in (queries, keys, values)
    )
    attended = F.scaled_dot_product_attention(q, k, v, attn_mask=sizes.log().mT[:, None])
    return attention.out_proj(attended.transpose(1, 2).flatten(2)), keys
