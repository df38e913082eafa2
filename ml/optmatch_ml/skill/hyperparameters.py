"""The filter's hyperparameters: their priors, and their conversion to `Priors`."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.matches import Layout
from optmatch_ml.skill.belief import Dynamics, Priors
from optmatch_ml.skill.effects import EFFECT_KINDS, EffectKind
from optmatch_warehouse.errors import OptMatchError

COVARIATE_GROUPS = ("history", "statistics", "prematch", "picks", "synergy", "counters")
PARAMETER_PREFIX = "hyperparameter_"


@dataclass(frozen=True)
class Hyperprior:
    """A log-normal prior around `initial`, or a normal one if `bounds` are given.

    A `deviation` of 0 marks a value that predictions are insensitive to, which is not tuned.
    """

    initial: float
    deviation: float = 1.5
    bounds: tuple[float, float] | None = None

    def decode_value(self, coordinate: float) -> float:
        """Return the value that lies `coordinate` standard deviations from `initial`."""
        if self.bounds is None:
            return float(self.initial * np.exp(self.deviation * coordinate))
        return float(np.clip(self.initial + self.deviation * coordinate, *self.bounds))


PLAYER_HYPERPRIORS = {
    "player_variance": Hyperprior(2.0),
    "shared_variance": Hyperprior(0.5),
    "teammate_weight": Hyperprior(0.6, 0.3, (-0.5, 1.0)),
    "opponent_weight": Hyperprior(0.4, 0.3, (-0.5, 1.0)),
    "daily_drift": Hyperprior(4e-4),
    "match_drift": Hyperprior(6e-4),
    "novice_drift": Hyperprior(6e-3),
    "team_attraction": Hyperprior(0.02, 0.05, (-0.05, 0.3)),
    "opponent_attraction": Hyperprior(0.02, 0.05, (-0.05, 0.3)),
}
COVARIATE_HYPERPRIORS = {
    "history_variance": Hyperprior(0.03),
    "statistics_variance": Hyperprior(0.2),
    "prematch_variance": Hyperprior(0.1),
    "picks_variance": Hyperprior(0.01),
    "synergy_variance": Hyperprior(0.1, 0.0),
    "counters_variance": Hyperprior(0.1, 0.0),
    "covariate_drift": Hyperprior(1e-5, 0.0),
}


def get_effect_hyperpriors(kind: EffectKind) -> dict[str, Hyperprior]:
    """Return the hyperpriors of one kind of effect."""
    deviation = 0.0 if kind.columns == ("side_pair",) else 1.5
    hyperpriors = {f"{kind.name}_effect_variance": Hyperprior(kind.variance, deviation)}
    if kind.name.endswith("form"):
        hyperpriors[f"{kind.name}_days"] = Hyperprior(kind.days, 1.0)
    return hyperpriors


def get_performance_hyperpriors(scale: float) -> dict[str, Hyperprior]:
    """Return the hyperpriors of statistics whose standard deviation is `scale` logits."""
    return {
        "performance_precision": Hyperprior(0.0, 0.5, (0.0, 10.0)),
        "performance_scale": Hyperprior(scale, 0.5),
        "performance_opposition": Hyperprior(0.0, 0.5, (0.0, 1.0)),
    }


def select_hyperpriors(parameters: Arrays, layout: Layout) -> dict[str, Hyperprior]:
    """Return the hyperprior of each hyperparameter that has a meaning in this game."""
    groups = [COVARIATE_GROUPS[index] for index in np.unique(parameters["covariate_group"])]
    names = [*(f"{group}_variance" for group in groups), "covariate_drift"]
    hyperpriors = {name: COVARIATE_HYPERPRIORS[name] for name in names}
    hyperpriors["dispersion"] = Hyperprior(0.6, 0.5)
    if layout.has_players:
        hyperpriors |= PLAYER_HYPERPRIORS
    for index in parameters["effect_kinds"]:
        hyperpriors |= get_effect_hyperpriors(EFFECT_KINDS[index])
    return hyperpriors


def check_hyperparameter_names(names: Iterable[str]) -> None:
    """Raise `OptMatchError` if one of `names` is not a hyperparameter of any game."""
    known = {*Dynamics._fields, *COVARIATE_HYPERPRIORS}
    known.update(*map(get_effect_hyperpriors, EFFECT_KINDS))
    if unknown := sorted(set(names) - known):
        raise OptMatchError(
            f"model.skill.fixed_hyperparameters has the unknown name {unknown[0]!r}; "
            f"expected one of {sorted(known)}"
        )


def encode_values(values: dict[str, float]) -> Arrays:
    """Return hyperparameter `values` as entries of a component's parameters."""
    return {PARAMETER_PREFIX + name: np.array([value]) for name, value in values.items()}


def decode_values(parameters: Arrays) -> dict[str, float]:
    """Return the hyperparameter values among a component's `parameters`."""
    return {
        name.removeprefix(PARAMETER_PREFIX): float(value[0])
        for name, value in parameters.items()
        if name.startswith(PARAMETER_PREFIX)
    }


def build_priors(values: dict[str, float], covariate_group: Array, kind_indices: Array) -> Priors:
    """Return the `Priors` of hyperparameter `values`, in which an absent one is zero."""
    kinds = [EFFECT_KINDS[index] for index in kind_indices]
    group_variance = np.array([values.get(f"{name}_variance", 0.0) for name in COVARIATE_GROUPS])
    return Priors(
        dynamics=Dynamics(*(values.get(name, 0.0) for name in Dynamics._fields)),
        # The pair terms are already estimates in logit units.
        covariate_mean=1.0 * (covariate_group >= COVARIATE_GROUPS.index("synergy")),
        covariate_variance=group_variance[covariate_group],
        covariate_group=covariate_group.astype(np.int64),
        effect_variance=np.array([values[f"{kind.name}_effect_variance"] for kind in kinds]),
        effect_rate=1 / np.array([values.get(f"{kind.name}_days", kind.days) for kind in kinds]),
        is_team_effect=np.array([kind.is_per_team for kind in kinds], bool),
        is_hero_effect=np.array(["hero" in kind.columns for kind in kinds], bool),
        is_side_effect=np.array(["side_pair" in kind.columns for kind in kinds], bool),
    )
