"""The forward pass of OptMatch-Net: equations 14, 15, 21 and 22 of the OptMatch paper.

`xp` is the array namespace: `torch` in training, and `numpy` in prediction, which therefore never
imports PyTorch. The team axis is last, so that every elementwise loop is long and contiguous.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

type Tensor = Any
"""A NumPy array or a PyTorch tensor."""
type Tensors = Mapping[str, Tensor]


def select_weights(weights: Tensors, prefix: str) -> Tensors:
    """Return the weights whose names start with `prefix`, without it."""
    return {
        name.removeprefix(prefix): value
        for name, value in weights.items()
        if name.startswith(prefix)
    }


def apply_relu_layer(weights: Tensors, name: str, inputs: Tensor) -> Tensor:
    """Return ReLU(W x + b) for (width, column) `inputs`."""
    return (weights[name] @ inputs + weights[f"{name}_bias"]).clip(min=0)


def pool_players(players: Tensor, share: Tensor) -> Tensor:
    """Return (width, team) the mean of (slot, width, team) `players`, weighted by `share`."""
    return (players * share[:, None]).sum(0)


def pool_attention(xp: ModuleType, weights: Tensors, players: Tensor, share: Tensor) -> Tensor:
    """Equation 14, averaged over each team's players: (slot, width, team) to (width, team).

    `share` (slot, team) sums to 1 per team and is 0 in padding. It weights both the keys and the
    average, so equal shares give the published attention.
    """
    _, head_count, head_width, width = weights["attention"].shape
    slot_count, team_count = share.shape
    projected = weights["attention"].reshape(-1, width) @ players
    projected = projected.reshape(slot_count, 3, head_count, head_width, team_count)
    query, key, value = xp.moveaxis(projected, 1, 0)
    scores = (query[:, None] * key).sum(3) * head_width**-0.5  # (query, key, head, team)
    scores = scores + xp.where(share > 0, xp.log(share.clip(min=1e-30)), -1e9)[:, None]
    attention = xp.exp(scores - xp.amax(scores, 1)[:, None])
    # The average commutes with the product by the values, which then costs one row, not all.
    received = (attention * (share[:, None] / attention.sum(1))[:, None]).sum(0)
    heads = (received[:, :, None] * value).sum(0)
    return weights["attention_output"] @ heads.reshape(head_count * head_width, team_count)


def encode_teams(xp: ModuleType, weights: Tensors, players: Tensor, share: Tensor) -> Tensor:
    """Team2Vec, equation 15: (slot, width, team) to (team width, team)."""
    if "attention" in weights:
        return apply_relu_layer(weights, "team", pool_attention(xp, weights, players, share))
    return apply_relu_layer(weights, "team", pool_players(players, share))


def compare_teams(xp: ModuleType, weights: Tensors, first: Tensor, second: Tensor) -> Tensor:
    """Equation 21. Without `comparison_bias` it is antisymmetric."""
    return xp.tanh(weights["comparison"] @ (first - second) + weights.get("comparison_bias", 0.0))


def mix_hero_vectors(table: Tensor, batch: Tensors) -> Tensor:
    """Equation 12 over a learned (hero, dimension) `table`: return (slot, width, team)."""
    vectors = batch["mixture_rate"] @ table[batch["mixture_hero"].clip(0, len(table) - 1)]
    return vectors.reshape(*batch["share"].shape, -1).mT


def compute_tower_output(
    xp: ModuleType, weights: Tensors, players: Tensor, share: Tensor
) -> Tensor:
    """Return (match,) one tower's relative outcome. The first half of the teams is side 0."""
    match_count = share.shape[1] // 2
    if second_weights := select_weights(weights, "second."):
        first = encode_teams(xp, weights, players[..., :match_count], share[:, :match_count])
        second = encode_teams(
            xp, second_weights, players[..., match_count:], share[:, match_count:]
        )
        return compare_teams(xp, weights, first, second)
    teams = encode_teams(xp, weights, players, share)
    return compare_teams(xp, weights, teams[:, :match_count], teams[:, match_count:])


def compute_network_output(xp: ModuleType, weights: Tensors, batch: Tensors) -> Tensor:
    """Equation 22: return (match,) the weighted sum of the towers that `weights` holds."""
    output = 0.0
    for name in ("synergy", "suppression", "features"):
        if tower := select_weights(weights, f"{name}."):
            players = mix_hero_vectors(tower["heroes"], batch) if "heroes" in tower else batch[name]
            tower_output = compute_tower_output(xp, tower, players, batch["share"])
            output = output + tower["output"] * tower_output
    return output
