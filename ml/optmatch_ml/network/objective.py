"""What a model of player vectors is trained to predict: section 4.4.5 of the OptMatch paper."""

from dataclasses import dataclass
from types import ModuleType
from typing import Literal

import numpy as np

from optmatch_ml.arrays import Array, sample_systematically
from optmatch_ml.network.layers import Tensor

type LossName = Literal["logistic", "hinge", "squared"]

MIN_WEIGHT = 1e-9


def compute_losses(xp: ModuleType, loss_name: LossName, output: Tensor, target: Tensor) -> Tensor:
    """Return each match's loss. `target` is 1 or -1, or the relative outcome for `squared`."""
    if loss_name == "squared":
        return (output - target) ** 2
    if loss_name == "hinge":
        return (1 - output * target).clip(min=0)
    return xp.logaddexp(xp.zeros_like(output), -output * target)


@dataclass(frozen=True)
class Objective:
    """The loss of `offset + output` against `target`. Each array has the shape (query,)."""

    loss_name: LossName
    target: Array
    offset: Array  # the side term and the skill filter's prediction
    weight: Array
    is_validation: Array
    training_match_count: int  # distinct matches, since several queries ask for each

    def sample_queries(self, is_validation: bool, count: int) -> Array:
        """Return `count` sorted query indices of one split, each repeated as its weight implies."""
        candidates = np.flatnonzero(self.is_validation == is_validation)
        return candidates.take(sample_systematically(self.weight[candidates] + MIN_WEIGHT, count))
