"""Algorithm 1's simulated annealing over connected graphs."""

from collections.abc import Iterator
from math import log1p

import numpy as np

from optmatch_ml.adsyn.graph import EdgeFlip, flip_edge
from optmatch_ml.adsyn.incremental_fit import IncrementalFit
from optmatch_ml.adsyn.settings import AdSynSettings
from optmatch_ml.arrays import Array

FINAL_TEMPERATURE_RATIO = 1e-3
TIE_TOLERANCE = 1e-10  # relative to the error


def anneal_graph(
    fit: IncrementalFit, settings: AdSynSettings, generator: np.random.Generator
) -> Iterator[int]:
    """Improve `fit` in place, and yield the step count after each step (lines 11 to 24)."""
    if len(fit.distance) < 3:  # a smaller graph has no connected neighbor
        return
    rejection_count = 0
    for step in range(settings.max_steps):
        neighbor = fit.evaluate_flip(_sample_flip(fit.distance, generator))
        tolerance = sample_tolerance(settings, step, len(fit.target), generator)
        if neighbor and is_accepted(fit.error, neighbor.error, tolerance):
            fit.accept_neighbor(neighbor)
            rejection_count = 0
        else:
            rejection_count += 1
        yield step + 1
        if rejection_count == settings.max_rejections:
            return


def sample_vertex_pair(vertex_count: int, generator: np.random.Generator) -> tuple[int, int]:
    """Return two distinct vertices, uniformly at random."""
    offset, first = divmod(
        int(generator.random() * vertex_count * (vertex_count - 1)), vertex_count
    )
    return first, (first + 1 + offset) % vertex_count


def sample_tolerance(
    settings: AdSynSettings, step: int, row_count: int, generator: np.random.Generator
) -> float:
    """Return the largest relative error increase that Metropolis's rule accepts at this step.

    A relative increase `x` lowers the Gaussian log-likelihood by about `row_count * x`. The
    temperature falls geometrically over `max_steps`.
    """
    cooling: float = FINAL_TEMPERATURE_RATIO ** (step / settings.max_steps)
    return -settings.initial_temperature * cooling * log1p(-generator.random()) / row_count


def is_accepted(error: float, neighbor_error: float, tolerance: float) -> bool:
    """Return Algorithm 1's `Accept`. Ties are rejected, or the stopping rule would never apply."""
    increase = neighbor_error - error
    return abs(increase) > TIE_TOLERANCE * error and increase < tolerance * error


def _sample_flip(distance: Array, generator: np.random.Generator) -> EdgeFlip:
    while True:
        if flip := flip_edge(distance, *sample_vertex_pair(len(distance), generator)):
            return flip
