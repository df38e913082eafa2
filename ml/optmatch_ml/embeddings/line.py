"""Signed LINE: equations 5 to 11 of the OptMatch paper, after Tang et al. (2015).

Each loss is the paper's objective divided by the total absolute edge weight.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from optmatch_ml.arrays import Array, sample_systematically
from optmatch_ml.embeddings.link_weights import Edges
from optmatch_ml.optimizer import Adam, use_one_thread

MAX_EXACT_VERTEX_COUNT = 400
STEP_COUNT = 40
COLD_START_STEP_COUNT = 120
MAX_BATCH_SIZE = 4096
GROUP_SIZE = 16
NEGATIVE_COUNT = 5
NOISE_EXPONENT = 0.75
LEARNING_RATE = 0.08
# Penalties on the mean squared norm, times the square root of the vertex count, as the spectrum of
# counting noise scales. Signed weights vary by their own size, and unsigned ones by a few percent.
SIGNED_L2_PENALTY = 0.55
UNSIGNED_L2_PENALTY = 0.03
INITIAL_SCALE = 0.05

type StepLoss = Callable[[Tensor, int], Tensor]
"""The loss of (2, vertex, dimension) embeddings and context vectors at a step."""


@dataclass(frozen=True)
class LineObjective:
    """The terms of one graph's loss; `EmbeddingSettings` describes the first two."""

    first_order_weight: float
    isolated_vertex_ratio: float
    is_signed: bool


def compute_first_order_loss(embeddings: Tensor, weight: Tensor) -> Tensor:
    """Equations 5 to 7, for a (vertex, vertex) `weight` whose absolute values sum to 1."""
    return -(weight.abs() * logsigmoid(weight.sign() * (embeddings @ embeddings.T))).sum()


def compute_second_order_loss(
    embeddings: Tensor, contexts: Tensor, weight: Tensor, isolated_count: float
) -> Tensor:
    """Equations 8 and 9. A pair with no edge has the sign 1, so they include 10 and 11.

    The softmax also runs over `isolated_count` vertices whose context vectors are zero.
    """
    logits = torch.where(weight < 0, -1.0, 1.0) * (embeddings @ contexts.T)
    isolated = logits.new_full((len(logits), 1), isolated_count).log()
    log_probability = torch.log_softmax(torch.hstack([logits, isolated]), dim=1)[:, :-1]
    return -(weight.abs() * log_probability).sum()


def compute_sampled_loss(
    vectors: Tensor, sample: dict[str, Tensor], first_order_weight: float
) -> Tensor:
    """The mean loss of sampled edges, with negative sampling in place of the softmax.

    `sample` holds `source`, `target` and `sign` (group, edge), and `noise` (group, negative), which
    a group's edges share. `vectors` is (2, vertex, dimension): embeddings, then context vectors.
    """
    _, vertex_count, dimension = vectors.shape
    indices = [sample["source"], sample["target"]]
    indices += [sample["target"] + vertex_count, sample["noise"] + vertex_count]
    # One gather, since the backward pass of each one allocates a gradient for every vertex.
    rows = vectors.view(-1, dimension).index_select(0, torch.hstack(indices).ravel())
    source, target, context, noise = torch.split(
        rows.view(len(sample["sign"]), -1, dimension), [index.shape[1] for index in indices], dim=1
    )
    first_order = logsigmoid(sample["sign"] * (source * target).sum(dim=2))
    second_order = logsigmoid(sample["sign"] * (source * context).sum(dim=2))
    negative = logsigmoid(-source @ noise.mT).sum(dim=2)
    return -(first_order_weight * first_order + second_order + negative).mean()


def train_line_embeddings(
    edges: Edges, vectors: Array, objective: LineObjective, generator: np.random.Generator
) -> tuple[Array, float]:
    """Continue training `vectors` on a graph with at least one edge; return them and their loss.

    `vectors` is (2, code, dimension): the embeddings, then the context vectors. A code with no edge
    keeps its value, and one whose value is zero starts at random.
    """
    degree = np.bincount(edges.target, np.abs(edges.weight), vectors.shape[1])
    is_vertex = (degree > 0) | (np.bincount(edges.source, minlength=len(degree)) > 0)
    vertex_index = np.cumsum(is_vertex) - 1
    edges = Edges(vertex_index[edges.source], vertex_index[edges.target], edges.weight)
    initial = np.ascontiguousarray(vectors[:, is_vertex])
    is_new = ~initial.any(axis=(0, 2))
    initial[:, is_new] = generator.normal(0, INITIAL_SCALE, initial[:, is_new].shape)

    step_count = COLD_START_STEP_COUNT if is_new.all() else STEP_COUNT
    if len(is_new) <= MAX_EXACT_VERTEX_COUNT:
        compute_loss = _build_exact_loss(edges, len(is_new), objective)
    else:
        samples = _sample_edges(edges, degree[is_vertex], step_count, generator)
        compute_loss = _build_sampled_loss(samples, objective.first_order_weight)
    penalty = SIGNED_L2_PENALTY if objective.is_signed else UNSIGNED_L2_PENALTY
    parameters = torch.tensor(initial, requires_grad=True)
    optimizer = Adam(parameters)
    with use_one_thread():
        for step in range(step_count):
            loss = compute_loss(parameters, step)
            learning_rate = LEARNING_RATE * (1 - step / step_count)
            optimizer.apply_step(loss, learning_rate, penalty / len(is_new) ** 1.5)
    vectors = vectors.copy()
    vectors[:, is_vertex] = parameters.detach().numpy()
    return vectors, loss.item()


def _build_exact_loss(edges: Edges, vertex_count: int, objective: LineObjective) -> StepLoss:
    matrix = np.zeros((vertex_count, vertex_count), np.float32)
    matrix[edges.source, edges.target] = edges.weight / np.abs(edges.weight).sum()
    weight = torch.from_numpy(matrix)
    isolated_count = objective.is_signed * objective.isolated_vertex_ratio * vertex_count

    def compute_loss(vectors: Tensor, _: int) -> Tensor:
        embeddings, contexts = vectors.unbind()
        loss = compute_second_order_loss(embeddings, contexts, weight, isolated_count)
        if objective.first_order_weight:
            loss = loss + objective.first_order_weight * compute_first_order_loss(
                embeddings, weight
            )
        return loss

    return compute_loss


def _build_sampled_loss(samples: dict[str, Tensor], first_order_weight: float) -> StepLoss:
    def compute_loss(vectors: Tensor, step: int) -> Tensor:
        sample = {name: values[step] for name, values in samples.items()}
        return compute_sampled_loss(vectors, sample, first_order_weight)

    return compute_loss


def _sample_edges(
    edges: Edges, degree: Array, step_count: int, generator: np.random.Generator
) -> dict[str, Tensor]:
    """Return the samples of every step: edges by absolute weight, and noise vertices by degree."""

    def sample_indices(weight: Array, group_size: int) -> Array:
        shape = step_count, min(MAX_BATCH_SIZE, 2 * len(degree)) // GROUP_SIZE, group_size
        indices = sample_systematically(weight, prod(shape), generator.random())
        return generator.permutation(indices).reshape(shape)

    edge = sample_indices(np.abs(edges.weight), GROUP_SIZE)
    samples = {
        "source": edges.source[edge],
        "target": edges.target[edge],
        "sign": np.sign(edges.weight[edge]).astype(np.float32),
        "noise": sample_indices(degree**NOISE_EXPONENT, NEGATIVE_COUNT),
    }
    return {name: torch.from_numpy(values) for name, values in samples.items()}
