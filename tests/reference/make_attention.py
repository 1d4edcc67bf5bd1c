"""References for attention and self-attention."""

import torch
from cases import Cases, random
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

PADDING = torch.tensor([[1, 1, 0, 1, 0], [1, 0, 1, 1, 1]]).bool()


def split(x: Tensor) -> Tensor:
    """Two heads, on an axis of their own."""
    return x.unflatten(-1, (2, -1)).transpose(1, 2)


cases = Cases("attention")
with cases.case("plain") as case:
    q, k, v = case.input("q", random(2, 3, 4)), case.input("k", random(2, 5, 4)), case.input("v", random(2, 5, 2))
    case.output(scaled_dot_product_attention(q, k, v))

with cases.case("heads_and_padding") as case:
    q, k, v = case.input("q", random(2, 3, 4)), case.input("k", random(2, 5, 4)), case.input("v", random(2, 5, 2))
    mask = case.input("mask", PADDING)[:, None, None]
    case.output(scaled_dot_product_attention(split(q), split(k), split(v), mask).transpose(1, 2).flatten(2))

with cases.case("causal_with_an_axis_of_heads") as case:
    q, k = case.input("q", random(1, 2, 4, 3)), case.input("k", random(1, 2, 3, 3))
    case.output(scaled_dot_product_attention(q, k, case.input("v", random(1, 2, 3, 2)), is_causal=True))

with cases.case("shared_mask") as case:
    q, k, v = case.input("q", random(2, 2, 4)), case.input("k", random(2, 5, 4)), case.input("v", random(2, 5, 2))
    case.output(scaled_dot_product_attention(q, k, v, case.input("mask", PADDING[None])))

for name in ["self", "self_masked"]:
    with cases.case(name) as case:
        x = case.input("x", random(2, 5, 6))
        module = nn.MultiheadAttention(6, 2, batch_first=True)
        case.parameter("attn/W_qkv", module.in_proj_weight, torch.t)
        case.parameter("attn/b_qkv", module.in_proj_bias)
        case.parameter("attn/W_out", module.out_proj.weight, torch.t)
        case.parameter("attn/b_out", module.out_proj.bias)
        masks = {}
        if name == "self_masked":  # this module's masks are true for what is hidden
            masks = {"key_padding_mask": ~case.input("mask", PADDING), "attn_mask": torch.ones(5, 5).bool().triu(1)}
        case.output(module(x, x, x, **masks)[0])
