"""The LINE losses against literal implementations of equations 5 to 11."""

from math import exp, log

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from optmatch_ml.embeddings import line
from optmatch_ml.embeddings.link_weights import Edges

VERTICES = range(5)
SEEDS = st.integers(0, 10_000)


def sample_graph(seed, is_signed):
    generator = np.random.default_rng(seed)
    weight = generator.integers(-3 if is_signed else 0, 4, (5, 5)).astype(float)
    weight = weight + weight.T if is_signed else weight
    return weight, *generator.normal(size=(2, 5, 3))


def normalize_weights(weight):
    return torch.tensor(weight / np.abs(weight).sum())


def get_sign(value):
    return -1 if value < 0 else 1


def compute_log_sigmoid(value):
    return -log(1 + exp(-value))


@given(SEEDS)
def test_first_order_loss_equals_equation_7(seed):
    w, e, _ = sample_graph(seed, is_signed=True)
    expected = -sum(
        abs(w[a, b]) * log(1 / (1 + exp(-get_sign(w[a, b]) * e[a] @ e[b])))
        for a in VERTICES
        for b in VERTICES
    )
    loss = line.compute_first_order_loss(torch.tensor(e), normalize_weights(w))
    assert loss.item() * np.abs(w).sum() == pytest.approx(expected)


@given(SEEDS, st.sampled_from([0, 3]))
def test_signed_second_order_loss_equals_equation_9(seed, isolated_count):
    w, e, context = sample_graph(seed, is_signed=True)

    def compute_probability(b, a):
        terms = [exp(get_sign(w[a, k]) * context[k] @ e[a]) for k in VERTICES]
        return terms[b] / (sum(terms) + isolated_count * exp(0))

    expected = -sum(
        abs(w[a, b]) * log(compute_probability(b, a)) for a in VERTICES for b in VERTICES
    )
    loss = line.compute_second_order_loss(
        torch.tensor(e), torch.tensor(context), normalize_weights(w), isolated_count
    )
    assert loss.item() * np.abs(w).sum() == pytest.approx(expected)


@given(SEEDS)
def test_unsigned_second_order_loss_equals_equation_11(seed):
    w, e, context = sample_graph(seed, is_signed=False)
    expected = -sum(
        w[a, b] * log(exp(context[b] @ e[a]) / sum(exp(context[k] @ e[a]) for k in VERTICES))
        for a in VERTICES
        for b in VERTICES
    )
    loss = line.compute_second_order_loss(
        torch.tensor(e), torch.tensor(context), normalize_weights(w), 0
    )
    assert loss.item() * w.sum() == pytest.approx(expected)


@given(SEEDS, st.sampled_from([0.0, 0.5]))
def test_sampled_loss_equals_negative_sampling(seed, first_order_weight):
    _, e, context = sample_graph(seed, is_signed=True)
    generator = np.random.default_rng(seed)
    sample = {
        "source": generator.integers(5, size=(3, 4)),
        "target": generator.integers(5, size=(3, 4)),
        "sign": generator.choice([-1.0, 1.0], (3, 4)),
        "noise": generator.integers(5, size=(3, 2)),
    }
    expected = -np.mean(
        [
            compute_log_sigmoid(sign * context[b] @ e[a])
            + sum(compute_log_sigmoid(-context[k] @ e[a]) for k in noise)
            + first_order_weight * compute_log_sigmoid(sign * e[a] @ e[b])
            for *edges, noise in zip(*sample.values(), strict=True)
            for a, b, sign in zip(*edges, strict=True)
        ]
    )
    tensors = {name: torch.tensor(values) for name, values in sample.items()}
    vectors = torch.tensor(np.stack([e, context]))
    assert line.compute_sampled_loss(vectors, tensors, first_order_weight).item() == pytest.approx(
        expected
    )


@pytest.mark.parametrize("vertex_count", [40, 2 * line.MAX_EXACT_VERTEX_COUNT])
def test_exact_and_sampled_training_separate_signed_communities(vertex_count):
    generator = np.random.default_rng(0)
    source, target = generator.integers(vertex_count, size=(2, 20 * vertex_count))
    edges = Edges(source, target, np.where(source % 2 == target % 2, 1.0, -1.0))
    initial = np.zeros((2, vertex_count + 1, 4), np.float32)
    objective = line.LineObjective(1.0, 1.0, is_signed=True)
    (embeddings, _), _ = line.train_line_embeddings(edges, initial, objective, generator)

    assert not embeddings[-1].any()  # a code with no edge
    community = np.arange(vertex_count) % 2
    direction = np.linalg.svd(embeddings[:-1] - embeddings[:-1].mean(axis=0))[0][:, 0]
    assert abs(np.corrcoef(direction, community)[0, 1]) > 0.95
