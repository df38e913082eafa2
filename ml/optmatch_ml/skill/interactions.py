"""Hero synergies and counters: low-rank estimates from the filter's residuals on each pair.

One pair has few matches, but heroes that are drafted alike, or that fare alike with and against
the others, have similar effects. Both similarities define a basis in which noise is shrunk away.
"""

from typing import NamedTuple

import numpy as np

from optmatch_ml.arrays import Array, Arrays, compile_kernel
from optmatch_ml.skill.rosters import UNKNOWN, Rosters

MAX_PAIRED_HEROES = 256
"""Heroes with a higher code have a strength of their own, but no synergies or counters."""
FACTOR_RANK = 24
ROLE_RANK = 8  # the two ranks sum to 32, a whole number of vector registers
RESIDUAL_PRECISION = 700.0
MEMORY_MATCHES = 400_000

SYNERGY, COUNTER = range(2)
GRADIENT, CURVATURE, PAIR_COUNT = range(3)
# Entries of `Interactions.schedule`.
LEARNED_COUNT, FACTORIZED_COUNT = range(2)


class Interactions(NamedTuple):
    """The state that this module maintains.

    With `u` the factors, the synergy of heroes `i` and `j` is `sum(synergy * u[i] * u[j])`, and the
    advantage of `i` against `j` is `u[i] @ counter @ u[j]`, each plus its entry in `residuals`.
    """

    sums: Array  # (2, hero, hero, 3), over ordered pairs
    embeddings: Array  # (hero, FACTOR_RANK + ROLE_RANK) factors, then roles; mean 0 over picks
    synergy: Array  # (FACTOR_RANK,)
    counter: Array  # (FACTOR_RANK, FACTOR_RANK + ROLE_RANK), zero for the roles
    residuals: Array  # (2, hero, hero)
    lift: Array  # (hero, hero) log ratio of observed to expected picks on one side
    schedule: Array


def create_interactions(hero_count: int) -> Arrays:
    """Return the arrays of `Interactions` before any match, with room for further heroes."""
    size = min(hero_count + 16, MAX_PAIRED_HEROES + 1)
    return {
        "sums": np.zeros((2, size, size, 3)),
        "embeddings": np.zeros((size, FACTOR_RANK + ROLE_RANK), np.float32),
        "synergy": np.zeros(FACTOR_RANK, np.float32),
        "counter": np.zeros((FACTOR_RANK, FACTOR_RANK + ROLE_RANK), np.float32),
        "residuals": np.zeros((2, size, size), np.float32),
        "lift": np.zeros((size, size), np.float32),
        "schedule": np.zeros(2, np.int64),
    }


def update_interactions(
    interactions: Interactions, rosters: Rosters, gradient: Array, curvature: Array, start: int
) -> None:
    """Learn the period at `start` from its log-likelihood derivatives without pair effects."""
    _accumulate_pairs(interactions.sums, rosters, gradient, curvature, start)
    schedule = interactions.schedule
    schedule[LEARNED_COUNT] += len(gradient)
    learned_count, factorized_count = schedule.tolist()
    # A factorization is cubic in the hero count, so its interval grows with the history.
    interval = min(100 + 0.1 * factorized_count, 1500 + 0.02 * factorized_count)
    if learned_count - factorized_count >= interval:
        interactions.sums[:] *= np.exp((factorized_count - learned_count) / MEMORY_MATCHES)
        schedule[FACTORIZED_COUNT] = learned_count
        _factorize_pairs(interactions)


@compile_kernel
def _accumulate_pairs(
    sums: Array, rosters: Rosters, gradient: Array, curvature: Array, start: int
) -> None:
    for index in range(len(gradient)):
        team = 2 * (start + index)
        first, middle = rosters.team_offsets[team], rosters.team_offsets[team + 1]
        for row in range(first, rosters.team_offsets[team + 2]):
            for other in range(first, row):
                left, right = rosters.hero[other], rosters.hero[row]
                if min(left, right) != UNKNOWN and max(left, right) < sums.shape[1]:
                    kind = COUNTER if other < middle <= row else SYNERGY
                    sign = 1 if other < middle else -1
                    sums[kind, left, right, GRADIENT] += sign * gradient[index]
                    sums[kind, left, right, CURVATURE] += curvature[index]
                    sums[kind, left, right, PAIR_COUNT] += 1


def _find_top_axes(matrix: Array, rank: int) -> tuple[Array, Array]:
    """Return the top eigenvalues, scaled to sum to the dimension, and their eigenvectors."""
    values, vectors = np.linalg.eigh(matrix)
    values = np.maximum(values[-rank:], 0.0)
    return values * len(matrix) / (values.sum() + 1e-12), vectors[:, -rank:]


def _describe_picks(
    interactions: Interactions, heroes: Array, count: Array, share: Array, root_share: Array
) -> Array:
    """Store the lift and the roles that team-mate `count`s imply; return the heroes' similarity."""
    expected = np.outer(share, share) * count.sum()
    is_distinct = ~np.eye(len(heroes), dtype=bool)
    interactions.lift[heroes[:, None], heroes] = is_distinct * np.log((count + 5) / (expected + 5))
    excess = is_distinct * (count - expected) / (expected + 20) * np.outer(root_share, root_share)
    kernel: Array = excess @ excess
    kernel *= len(heroes) / (np.trace(kernel) + 1e-12)
    variance, axes = _find_top_axes(kernel, ROLE_RANK)
    roles = axes * (variance / len(heroes) * ROLE_RANK) ** 0.25 / root_share[:, None]
    columns = slice(FACTOR_RANK, FACTOR_RANK + len(variance))
    interactions.embeddings[heroes, columns] = roles - share @ roles
    return kernel


def _factorize_pairs(interactions: Interactions) -> None:
    sums = interactions.sums + interactions.sums.transpose(0, 2, 1, 3)
    sums[COUNTER, ..., GRADIENT] -= 2 * interactions.sums[COUNTER, ..., GRADIENT].T
    heroes = np.flatnonzero(sums[..., PAIR_COUNT].any(axis=(0, 1)))
    if len(heroes) < 2:
        return
    gradient, curvature, count = np.moveaxis(sums[:, heroes][:, :, heroes], -1, 0)
    share = count.sum(axis=(0, 1)) / count.sum()
    root_share = np.sqrt(share + 0.1 / len(heroes))

    draft_kernel = _describe_picks(interactions, heroes, count[SYNERGY], share, root_share)

    scores = gradient / np.sqrt(curvature + 1)
    noise_variance = curvature / (curvature + 1)  # of a score, if the pair has no effect
    variance, axes = _fit_basis(scores, draft_kernel)
    excess = max(np.mean(scores**2 - noise_variance), 0.04) / 2
    signal = excess * np.outer(variance, variance)
    scale = np.sqrt(curvature.sum(axis=(1, 2), keepdims=True) + 1)
    synergy, counter = signal / (1 + signal) * (axes.T @ scores @ axes) / scale
    weights, rotation = np.linalg.eigh(synergy)
    factors = axes / root_share[:, None] @ rotation
    factors -= share @ factors
    counter = rotation.T @ counter @ rotation
    rank = len(weights)
    interactions.embeddings[heroes, :rank] = factors
    interactions.synergy[:rank] = weights
    interactions.counter[:rank, :rank] = counter

    fitted = np.array([factors * weights, factors @ counter]) @ factors.T
    residuals = (gradient - curvature * fitted) / (curvature + RESIDUAL_PRECISION)
    interactions.residuals[:, heroes[:, None], heroes] = residuals


def _fit_basis(scores: Array, draft_kernel: Array) -> tuple[Array, Array]:
    """Return the variances and the axes of hero similarity.

    The second round compares heroes only along the first round's axes, which removes most noise.
    """
    identity = np.eye(len(draft_kernel))
    projection = identity
    for outcome_weight in (1.0, 6.0):
        projected = np.hstack(list(scores @ projection))
        outcome_kernel = projected @ projected.T / 2 - np.sum(projection**2) * identity
        kernel = draft_kernel + outcome_weight * outcome_kernel / len(identity)
        variance, axes = _find_top_axes(kernel, FACTOR_RANK)
        projection = axes * np.sqrt(variance / (variance + 5))
    return variance, axes
