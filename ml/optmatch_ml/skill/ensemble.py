"""The default champion: the skill filter, corrected by the other members."""

from optmatch_ml.arrays import Arrays
from optmatch_ml.component import Component, FitResult, Inputs
from optmatch_ml.matches import Matches
from optmatch_ml.training_set import TrainingSet


class Ensemble(Component):
    """Averages the logits of the skill filter and OptMatch-Net."""

    def fit_parameters(self, training: TrainingSet) -> FitResult:
        return FitResult(self.compute_signals(training.queries, training.inputs))

    def compute_signals(self, matches: Matches, inputs: Inputs) -> Arrays:
        base = inputs["skill-filter"]
        contributions = base["contributions"].copy()
        contributions[:, 2] += (inputs["optmatch-net"]["logit"] - base["logit"]) / 2
        return {
            "logit": contributions.sum(axis=1),
            "logit_variance": base["logit_variance"],
            "contributions": contributions,
        }
