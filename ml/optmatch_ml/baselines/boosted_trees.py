"""The XGBoost baseline of the OptMatch paper, with the options of its appendix B.2."""

import numpy as np
import xgboost

from optmatch_ml.arrays import Array
from optmatch_ml.component import FitResult
from optmatch_ml.network.batches import RowInputs
from optmatch_ml.network.objective import Objective
from optmatch_ml.network.vector_model import VectorModel

MAX_TREE_COUNT = 1000
TREE_OPTIONS = {"max_depth": 4, "learning_rate": 0.1, "max_bin": 32}
TREES_PER_ROUND = 5  # of `early_stopping_rounds`
MAX_SAMPLE_COUNT = 50_000


class BoostedTrees(VectorModel):
    """Gradient-boosted trees on the difference and the sum of the teams' mean player vectors."""

    def fit_output(self, rows: RowInputs, objective: Objective) -> FitResult:
        means = rows.compute_team_means(self.get_scaling())
        options, is_squared = self.settings.network, objective.loss_name == "squared"
        training = _build_matrix(means, objective, is_validation=False)
        validation = _build_matrix(means, objective, is_validation=True)
        losses: xgboost.callback.TrainingCallback.EvalsLog = {}
        booster = xgboost.train(
            TREE_OPTIONS | {"objective": "reg:squarederror" if is_squared else "binary:logistic"},
            training,
            num_boost_round=min(MAX_TREE_COUNT, options.max_steps),
            evals=[(validation, "validation")],
            early_stopping_rounds=TREES_PER_ROUND * options.early_stopping_rounds,
            evals_result=losses,
            verbose_eval=False,
        )
        tree_count = booster.best_iteration + 1
        self.parameters["trees"] = np.frombuffer(booster[:tree_count].save_raw(), np.uint8)
        (curve,) = losses["validation"].values()
        curves = {"validation_loss": list(enumerate(np.array(curve).tolist(), start=1))}
        return FitResult({}, {"tree_count": tree_count}, curves)

    def compute_output(self, rows: RowInputs) -> Array:
        booster = xgboost.Booster(model_file=bytearray(self.parameters["trees"]))
        means = rows.compute_team_means(self.get_scaling())
        forward, backward = (
            booster.inplace_predict(_build_features(means, sign), predict_type="margin")
            for sign in (np.float32(1), np.float32(-1))
        )
        return np.asarray((forward - backward) / 2, np.float64)


def _build_features(means: Array, sign: Array | np.float32) -> Array:
    return np.hstack([sign * (means[0] - means[1]), means[0] + means[1]])


def _build_matrix(means: Array, objective: Objective, is_validation: bool) -> xgboost.DMatrix:
    """Return one split, with every second match seen from side 1, so the trees learn no side."""
    sample_count = min(
        MAX_SAMPLE_COUNT, (1 if is_validation else 2) * objective.training_match_count
    )
    sample = objective.sample_queries(is_validation, sample_count)
    queries, counts = np.unique(sample, return_counts=True)
    sign = np.resize(np.array([1, -1], np.float32), len(queries))
    target = sign * objective.target[queries]
    return xgboost.DMatrix(
        _build_features(means[:, queries], sign[:, None]),
        label=target if objective.loss_name == "squared" else (target + 1) / 2,
        weight=counts / counts.mean(),
        base_margin=sign * objective.offset[queries],
    )
