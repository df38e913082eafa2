"""A logistic model of results without interactions, against which interactions are measured.

Its terms are the side, each player, each player's form in a block of the history, each hero, and
each hero's deviation in a patch or season. Every block of terms has a Gaussian prior, whose
variance is estimated by MacKay's fixed-point iteration.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from optmatch_ml.arrays import Array, Arrays, compute_sigmoid
from optmatch_ml.calibration import build_side_features
from optmatch_ml.matches import MISSING, Layout, Matches, MemberKind

FORM_BLOCK_COUNT = 8
ROUND_COUNT = 7
MAX_SOLVER_ITERATIONS = 30
PRIOR_DEVIATIONS = {  # (initial, minimum), in logit units
    "context": (1.0, 1.0),
    "player": (0.3, 0.05),
    "form": (0.1, 0.03),
    "hero": (0.2, 0.15),
    "hero_era": (0.1, 0.1),
}


@dataclass(frozen=True)
class AdditiveFit:
    """The posterior mode. A draw has zero residual and zero curvature."""

    coefficients: Arrays  # by block; `hero_era` is indexed by hero * era count + era
    precision: dict[str, float]  # of each block's prior
    residual: Array  # (match,) result less probability
    curvature: Array  # (match,) probability * (1 - probability)
    leverage: float  # effective parameters per decisive match


def count_members(matches: Matches, codes: Array, values: Array, width: int) -> sparse.csr_array:
    """Return (match, width) sums of the (row,) `values` by code, without `MISSING` codes."""
    rows = (codes != MISSING) & (values != 0)
    coordinates = (matches.row_team[rows] // 2).astype(np.int32), codes[rows].astype(np.int32)
    return sparse.csr_array((values[rows], coordinates), shape=(len(matches), width))


def fit_additive_model(matches: Matches, layout: Layout, era: Array) -> AdditiveFit:
    """Fit the model. `era` is the (match,) index of each match's patch or season."""
    blocks = _build_blocks(matches, layout, era)
    design = sparse.hstack(list(blocks.values()), format="csr")
    block = np.repeat(np.arange(len(blocks)), [each.shape[1] for each in blocks.values()])
    initial, minimum = np.array([PRIOR_DEVIATIONS[name] for name in blocks]).T ** 2
    is_decisive, squares = matches.result != 0.5, design * design
    probe = np.random.default_rng(0).choice([-1.0, 1.0], len(block))
    variance, coefficients, solved_probe = initial, np.zeros(len(block)), np.zeros(len(block))

    for round_index in range(ROUND_COUNT + 1):
        probability = compute_sigmoid(design @ coefficients)
        curvature = is_decisive * probability * (1 - probability)
        residual = is_decisive * (matches.result - probability)
        if round_index == ROUND_COUNT:
            break
        penalty = 1 / variance[block]
        system = _NormalEquations(design, curvature, penalty, squares.T @ curvature + penalty)
        coefficients += system.solve(design.T @ residual - penalty * coefficients)
        if round_index < ROUND_COUNT - 2:  # the last rounds converge under fixed variances
            # Hutchinson's estimate of each block's effective parameter count.
            information = design.T @ (curvature * (design @ probe))
            solved_probe = system.solve(information, solved_probe)
            parameter_counts = np.bincount(block, probe * solved_probe, len(blocks))
            sums = np.bincount(block, coefficients**2, len(blocks))
            # One parameter's worth of the initial variance keeps a short history's estimate stable.
            variance = np.clip((sums + initial) / (np.maximum(parameter_counts, 0) + 1), minimum, 1)
    return AdditiveFit(
        coefficients={name: coefficients[block == index] for index, name in enumerate(blocks)},
        precision=dict(zip(blocks, 1 / variance, strict=True)),
        residual=residual,
        curvature=curvature,
        leverage=float(np.clip(parameter_counts.sum() / max(is_decisive.sum(), 1), 0, 0.9)),
    )


@dataclass(frozen=True)
class _NormalEquations:
    design: sparse.csr_array
    curvature: Array
    penalty: Array
    diagonal: Array

    def solve(self, target: Array, start: Array | None = None) -> Array:
        """Solve by conjugate gradients, loosely, since the next round corrects the error."""

        def multiply(vector: Array) -> Array:
            product: Array = self.design.T @ (self.curvature * (self.design @ vector))
            product += self.penalty * vector
            return product

        operator = LinearOperator((len(target), len(target)), multiply, dtype=np.float64)
        preconditioner = sparse.diags_array(1 / self.diagonal)
        return cg(
            operator, target, start, rtol=0.02, maxiter=MAX_SOLVER_ITERATIONS, M=preconditioner
        )[0]


def _build_blocks(matches: Matches, layout: Layout, era: Array) -> dict[str, sparse.csr_array]:
    sign, match = matches.spread_to_rows(np.ones(len(matches))), matches.row_team // 2

    def count_terms(kind: MemberKind, time_block: Array) -> sparse.csr_array:
        codes, time_block_count = matches.get_codes(kind), int(time_block.max()) + 1
        keys = np.where(codes == MISSING, MISSING, codes * time_block_count + time_block[match])
        return count_members(matches, keys, sign, matches.cardinalities[kind] * time_block_count)

    sides = build_side_features(matches, matches.mode_count)
    size_difference = matches.team_size[::2] - matches.team_size[1::2]
    blocks = {"context": sparse.csr_array(np.column_stack([sides, size_difference * 1.0]))}
    single_block = np.zeros(len(matches), np.int64)
    if layout.has_players:
        blocks["player"] = count_terms("player", single_block)
        time_block = np.arange(len(matches)) * FORM_BLOCK_COUNT // len(matches)
        form = count_terms("player", time_block)
        used, columns = np.unique(form.indices, return_inverse=True)
        blocks["form"] = sparse.csr_array(
            (form.data, columns.astype(np.int32), form.indptr), shape=(len(matches), len(used))
        )
    if layout.has_heroes:
        blocks["hero"] = count_terms("hero", single_block)
        if era.any():
            blocks["hero_era"] = count_terms("hero", era)
    return blocks
