"""What the online baselines share: selection of one candidate, and its calibration."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.calibration import (
    apply_calibration,
    compute_log_losses,
    fit_calibration,
    get_decisive_weight,
)
from optmatch_ml.component import Component, FitResult, Inputs, replay_signals
from optmatch_ml.matches import MISSING, Matches
from optmatch_ml.training_set import TrainingSet


def sum_by_team(matches: Matches, table: Array, codes: Array, default: float = 0.0) -> Array:
    """Return (match, 2, ...) sums of `table[codes]`, with `default` for codes outside `table`."""
    is_known = (codes != MISSING) & (codes < len(table))
    values = np.full((len(codes), *table.shape[1:]), default)
    values[is_known] = table[codes[is_known]]
    sums = np.add.reduceat(values, matches.team_offsets[:-1])
    return sums.reshape(len(matches), 2, *table.shape[1:])


class RatingBaseline(Component):
    """An online model that runs every value of its one hyperparameter in a single pass."""

    hyperparameter: ClassVar[str]
    candidates: ClassVar[tuple[float, ...]]

    @property
    def candidate_index(self) -> int:
        """The index in `candidates` of the value that the fit selected."""
        return int(self.parameters["candidate_index"][0])

    @abstractmethod
    def compute_scores(self, matches: Matches) -> Array:
        """Return the (match, candidate) uncalibrated advantage of side 0."""

    def fit_parameters(self, training: TrainingSet) -> FitResult:
        self.parameters = {}
        scores = replay_signals(self, training)["scores"]
        queries, weight = training.queries, training.weight
        fits = [fit_calibration(column[:, None], queries, weight) for column in scores.T]
        logits = [
            apply_calibration(fit, column[:, None], queries)
            for fit, column in zip(fits, scores.T, strict=True)
        ]
        losses = compute_log_losses(np.array(logits), queries.result)
        index = int(np.argmin(losses @ get_decisive_weight(queries, weight)))
        self.parameters = fits[index] | {"candidate_index": np.array([index])}
        return FitResult({"logit": logits[index]}, {self.hyperparameter: self.candidates[index]})

    def compute_signals(self, matches: Matches, inputs: Inputs) -> Arrays:
        scores = self.compute_scores(matches)
        if not self.parameters:  # during the fit, which compares the candidates
            return {"scores": scores}
        selected = scores[:, [self.candidate_index]]
        return {"logit": apply_calibration(self.parameters, selected, matches)}
