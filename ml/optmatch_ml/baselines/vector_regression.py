"""The LR baseline of the OptMatch paper: a linear model of the teams' mean player vectors."""

import numpy as np

from optmatch_ml.arrays import Array
from optmatch_ml.component import FitResult
from optmatch_ml.network.batches import RowInputs
from optmatch_ml.network.objective import Objective
from optmatch_ml.network.vector_model import VectorModel, fit_linear

PENALTY = 10.0


class VectorRegression(VectorModel):
    """Ridge regression on the difference of the sides: logistic for wins, and linear for scores."""

    def fit_output(self, rows: RowInputs, objective: Objective) -> FitResult:
        first, second = rows.compute_team_means(self.get_scaling())
        features = np.column_stack([objective.offset, first - second])
        weight = objective.weight * ~objective.is_validation
        coefficients = fit_linear(features, objective.target, weight, objective.loss_name, PENALTY)
        self.parameters["coefficients"] = coefficients[1:]
        return FitResult({})

    def compute_output(self, rows: RowInputs) -> Array:
        first, second = rows.compute_team_means(self.get_scaling())
        output: Array = (first - second) @ self.parameters["coefficients"]
        return output
