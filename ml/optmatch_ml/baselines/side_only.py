"""The model that knows only which side is which."""

import numpy as np

from optmatch_ml.arrays import Arrays
from optmatch_ml.calibration import apply_calibration, fit_calibration
from optmatch_ml.component import Component, FitResult, Inputs
from optmatch_ml.matches import Matches
from optmatch_ml.training_set import TrainingSet


class SideOnly(Component):
    """Predicts each side's historical win rate, per mode."""

    def fit_parameters(self, training: TrainingSet) -> FitResult:
        history = training.history
        no_scores = np.zeros((len(history), 0))
        self.parameters = fit_calibration(no_scores, history, np.ones(len(history)))
        return FitResult(self.compute_signals(training.queries, {}))

    def compute_signals(self, matches: Matches, inputs: Inputs) -> Arrays:
        return {"logit": apply_calibration(self.parameters, np.zeros((len(matches), 0)), matches)}
