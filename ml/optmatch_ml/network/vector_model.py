"""What OptMatch-Net and the paper's baselines share: inputs, objective and calibration."""

from abc import abstractmethod

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.calibration import (
    apply_calibration,
    build_side_features,
    fit_calibration,
    fit_logistic,
    get_decisive_weight,
)
from optmatch_ml.component import Component, FitResult, Inputs
from optmatch_ml.matches import Matches
from optmatch_ml.network.batches import RowInputs
from optmatch_ml.network.layers import select_weights
from optmatch_ml.network.objective import LossName, Objective
from optmatch_ml.training_set import TrainingSet
from optmatch_warehouse.errors import OptMatchError

VALIDATION_FRACTION = 0.2
MIN_SCORED_FRACTION = 0.9
MAX_SCALED_TARGET = 4.0
OFFSET_PENALTY = 10.0


def fit_linear(
    features: Array, target: Array, weight: Array, loss_name: LossName, penalty: float
) -> Array:
    """Return ridge coefficients: logistic for that loss, and least squares for the others."""
    if loss_name == "logistic":
        return fit_logistic(features, (target + 1) / 2, weight, penalty)
    weighted = features.T * weight
    gram = weighted @ features + penalty * np.eye(features.shape[1])
    return np.linalg.solve(gram, weighted @ target)


class VectorModel(Component):
    """A model of `player-vectors`: a linear offset, plus an output that is fitted to the rest.

    The signals are `logit` and, for the score task, `relative_outcome` (equation 2). A fit adds
    `is_validation`, which marks the queries that are out of sample for the output.
    """

    @abstractmethod
    def fit_output(self, rows: RowInputs, objective: Objective) -> FitResult:
        """Add to `parameters` what `compute_output` needs; return a summary and curves."""

    @abstractmethod
    def compute_output(self, rows: RowInputs) -> Array:
        """Return (match,) the advantage of side 0, in the units of the objective."""

    def collect_rows(self, matches: Matches, inputs: Inputs) -> RowInputs:
        """Return the vectors of the configured towers, with equal participation."""
        vectors = inputs["player-vectors"]
        towers: dict[str, list[Array]] = {
            name: [vectors[name]] for name in self.settings.network.towers
        }
        return RowInputs(matches.team_offsets, np.ones(len(matches.player), np.float32), towers)

    def build_offset_features(self, matches: Matches, inputs: Inputs) -> Array:
        """Return (match, column) the inputs of the offset: here, the side indicators."""
        return build_side_features(matches, int(self.parameters["mode_count"][0]))

    def get_scaling(self) -> Arrays:
        """Return the scaling of each tower's vectors, for `RowInputs.gather_batch`."""
        return dict(select_weights(self.parameters, "scaling."))

    def fit_parameters(self, training: TrainingSet) -> FitResult:
        queries = training.queries
        mode_count = queries.mode_count
        self.parameters = {"mode_count": np.array([mode_count])}
        rows = self.collect_rows(queries, training.inputs)
        self.parameters |= {f"scaling.{name}": value for name, value in rows.fit_scaling().items()}
        objective = self._fit_objective(training)
        result = self.fit_output(rows, objective)

        output = self.compute_output(rows)
        # The second column absorbs the output's overfitting, so the first has an unbiased slope.
        scores = np.column_stack([objective.offset + output, output * ~objective.is_validation])
        self.parameters |= fit_calibration(scores, queries, training.weight)
        self.parameters["calibration_slope"] = self.parameters["calibration_slope"][:1].clip(min=0)
        signals = self._build_signals(scores[:, 0], queries)
        # Without point-in-time vectors, every query's inputs contain its own result.
        signals["is_validation"] = objective.is_validation & self.settings.embeddings.point_in_time
        return FitResult(signals, result.summary | {"loss": objective.loss_name}, result.curves)

    def compute_signals(self, matches: Matches, inputs: Inputs) -> Arrays:
        offset = self.build_offset_features(matches, inputs) @ self.parameters["offset"]
        output = self.compute_output(self.collect_rows(matches, inputs))
        return self._build_signals(offset + output, matches)

    def select_win_loss(self) -> LossName:
        """Return the loss for the win task."""
        return "logistic"

    def select_validation(self, match_rank: Array) -> Array:
        """Return which queries to hold out, given their matches' ranks in time: the latest."""
        is_validation: Array = match_rank > (1 - VALIDATION_FRACTION) * match_rank.max()
        return is_validation

    def _build_signals(self, score: Array, matches: Matches) -> Arrays:
        signals = {"logit": apply_calibration(self.parameters, score[:, None], matches)}
        if "target_scale" in self.parameters:
            signals["relative_outcome"] = (score * self.parameters["target_scale"]).clip(-1, 1)
        return signals

    def _fit_objective(self, training: TrainingSet) -> Objective:
        queries, task = training.queries, self.settings.network.task
        is_scored = ~np.isnan(queries.margin)
        if task == "score" and not is_scored.any():
            raise OptMatchError('model.network.task is "score", but the log has no score values')
        loss_name: LossName
        if task == "score" or (task == "auto" and is_scored.mean() >= MIN_SCORED_FRACTION):
            # At unit variance, one learning rate suits basketball's 0.06 and football's 0.7.
            scale = np.sqrt(np.mean(queries.relative_outcome[is_scored] ** 2)) + 1e-9
            self.parameters["target_scale"] = np.array([scale])
            target = (queries.relative_outcome / scale).clip(-MAX_SCALED_TARGET, MAX_SCALED_TARGET)
            loss_name, weight = "squared", training.weight * is_scored
        else:
            loss_name, target = self.select_win_loss(), 2 * queries.result - 1
            weight = get_decisive_weight(queries, training.weight)
        features = self.build_offset_features(queries, training.inputs)
        self.parameters["offset"] = fit_linear(features, target, weight, loss_name, OFFSET_PENALTY)

        # The split is by match, so that no validation match is also a stale training query.
        match_rank = np.unique(training.match_index, return_inverse=True)[1]
        if not match_rank.any():
            raise OptMatchError(f"training needs at least 2 matches, got {len(training.history)}")
        is_validation = self.select_validation(match_rank)
        training_count = len(np.unique(match_rank[~is_validation]))
        offset = features @ self.parameters["offset"]
        return Objective(loss_name, target, offset, weight, is_validation, training_count)
