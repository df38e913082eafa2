"""The forward pass, in NumPy and PyTorch, against a literal implementation of each equation."""

from math import exp, log, sqrt, tanh

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from optmatch_ml.arrays import compute_offsets
from optmatch_ml.network import layers
from optmatch_ml.network.batches import RowInputs
from optmatch_ml.network.objective import compute_losses
from optmatch_ml.optimizer import Adam

WIDTHS = {"synergy": 4, "suppression": 3, "features": 5}
IDENTITY = {name: np.array([[[0]] * width, [[1]] * width]) for name, width in WIDTHS.items()}
SEEDS = st.integers(0, 10_000)
MATCH_SIZES = st.lists(st.tuples(st.integers(1, 6), st.integers(1, 6)), min_size=1, max_size=3)


def sample_weights(generator, attention=True, bias=False, separate=False):
    shapes = {}
    for tower, width in WIDTHS.items():
        encoder = {"team": (7, 6 if attention else width), "team_bias": (7, 1)}
        if attention:
            encoder |= {"attention": (3, 2, 3, width), "attention_output": (6, 6)}
        names = encoder | {"comparison": (7,), "output": (1,)}
        names |= {"comparison_bias": (1,)} if bias else {}
        names |= {f"second.{name}": shape for name, shape in encoder.items()} if separate else {}
        shapes |= {f"{tower}.{name}": shape for name, shape in names.items()}
    return {name: generator.normal(0, 0.5, shape).astype("f4") for name, shape in shapes.items()}


def sample_teams(generator, sizes):
    return [
        {name: generator.uniform(-2, 2, (size, width)) for name, width in WIDTHS.items()}
        for size in np.ravel(sizes)
    ]


def run_network(xp, weights, teams, participation=None):
    offsets = compute_offsets(np.array([len(team["synergy"]) for team in teams]))
    vectors = {name: [np.vstack([team[name] for team in teams])] for name in WIDTHS}
    participation = np.ones(offsets[-1]) if participation is None else participation
    rows = RowInputs(offsets, participation, vectors)
    batch = rows.gather_batch(
        np.arange(len(rows)), {n: s.astype("f4") for n, s in IDENTITY.items()}
    )
    weights, batch = ({k: xp.asarray(v) for k, v in each.items()} for each in (weights, batch))
    return np.asarray(layers.compute_network_output(xp, weights, batch))


def compute_equation_14(weights, prefix, x):
    heads = []
    for w_query, w_key, w_value in weights[f"{prefix}attention"].swapaxes(0, 1):
        query, key, value = x @ w_query.T, x @ w_key.T, x @ w_value.T
        scores = np.exp(query @ key.T / sqrt(key.shape[1]))
        heads.append(scores / scores.sum(axis=1, keepdims=True) @ value)
    return np.hstack(heads) @ weights[f"{prefix}attention_output"].T


def compute_equation_15(weights, prefix, x):
    rows = compute_equation_14(weights, prefix, x) if f"{prefix}attention" in weights else x
    return np.maximum(
        weights[f"{prefix}team"] @ rows.mean(axis=0) + weights[f"{prefix}team_bias"][:, 0], 0
    )


def compute_equation_21(weights, tower, first, second):
    second_prefix = f"{tower}.second." if f"{tower}.second.team" in weights else f"{tower}."
    team_1 = compute_equation_15(weights, f"{tower}.", first[tower])
    team_2 = compute_equation_15(weights, second_prefix, second[tower])
    (bias,) = weights.get(f"{tower}.comparison_bias", [0])
    return tanh(weights[f"{tower}.comparison"] @ (team_1 - team_2) + bias)


def compute_equation_22(weights, first, second):
    return sum(
        weights[f"{tower}.output"][0] * compute_equation_21(weights, tower, first, second)
        for tower in WIDTHS
    )


@pytest.mark.parametrize("xp", [np, torch])
@given(SEEDS, MATCH_SIZES, st.booleans(), st.booleans(), st.booleans())
def test_padded_batches_equal_equations_14_to_22(xp, seed, sizes, attention, bias, separate):
    generator = np.random.default_rng(seed)
    weights = sample_weights(generator, attention, bias, separate)
    teams = sample_teams(generator, sizes)
    expected = [compute_equation_22(weights, *teams[i : i + 2]) for i in range(0, len(teams), 2)]
    np.testing.assert_allclose(run_network(xp, weights, teams), expected, atol=2e-5)


@given(SEEDS, MATCH_SIZES)
def test_output_is_antisymmetric_and_ignores_player_order(seed, sizes):
    generator = np.random.default_rng(seed)
    weights, teams = sample_weights(generator), sample_teams(generator, sizes)
    mirrored = [{name: rows[::-1] for name, rows in team.items()} for team in reversed(teams)]
    np.testing.assert_allclose(
        run_network(np, weights, mirrored)[::-1], -run_network(np, weights, teams), atol=2e-5
    )


@given(SEEDS)
def test_double_participation_equals_a_duplicated_player(seed):
    generator = np.random.default_rng(seed)
    weights, (first, second) = sample_weights(generator), sample_teams(generator, [2, 2])
    duplicated = {name: rows[[0, 0, 1]] for name, rows in first.items()}
    np.testing.assert_allclose(
        run_network(np, weights, [first, second], np.array([2.0, 1, 1, 1])),
        run_network(np, weights, [duplicated, second]),
        atol=2e-5,
    )


@pytest.mark.parametrize("xp", [np, torch])
@pytest.mark.parametrize(
    ("loss_name", "compute_expected"),
    [
        ("squared", lambda y, target: (y - target) ** 2),
        ("hinge", lambda y, target: max(0, 1 - y * target)),
        ("logistic", lambda y, target: -log(1 / (1 + exp(-y * target)))),
    ],
)
def test_losses_equal_their_definitions(xp, loss_name, compute_expected):
    output, target = np.array([-30, -0.4, 0, 0.7, 2, 2]), np.array([1.0, -1, 1, 1, 1, -1])
    losses = compute_losses(xp, loss_name, xp.asarray(output), xp.asarray(target))
    np.testing.assert_allclose(losses, list(map(compute_expected, output, target, strict=True)))


def test_adam_equals_the_pytorch_optimizer():
    actual, expected = (torch.linspace(-1, 2, 6, requires_grad=True) for _ in range(2))
    optimizer, reference = Adam(actual), torch.optim.Adam([expected], lr=0.05, weight_decay=0.1)
    for _ in range(20):
        optimizer.apply_step((actual.sin() ** 2).sum(), learning_rate=0.05, l2_penalty=0.1)
        reference.zero_grad()
        (expected.sin() ** 2).sum().backward()
        reference.step()
    torch.testing.assert_close(actual, expected)
