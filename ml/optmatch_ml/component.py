"""The one interface of every model and feature builder: fitted parameters plus a state."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.matches import Layout, Matches
from optmatch_ml.settings import ModelSettings
from optmatch_ml.training_set import TrainingSet

type Inputs = Mapping[str, Arrays]
"""The signals of a component's dependencies, by component name."""


@dataclass(frozen=True)
class FitResult:
    """What a fit passes to dependent components and to the experiment tracker."""

    signals: Arrays  # for `TrainingSet.queries`
    summary: dict[str, float | int | str] = field(default_factory=dict)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)  # (step, value)


class Component(ABC):
    """Parameters that are fitted on a history, and a state that summarizes the matches so far.

    `parameters` and `state` hold everything that is learned, so saving them saves the component.
    Signals are the named arrays that it computes for matches that are not played yet. Those of an
    outcome model include `logit`, the calibrated log-odds that side 0 wins a decisive match, and
    may include `logit_variance` and `margin`.
    """

    def __init__(self, settings: ModelSettings, layout: Layout) -> None:
        self.settings = settings
        self.layout = layout
        self.parameters: Arrays = {}
        self.state: Arrays = {}

    @abstractmethod
    def fit_parameters(self, training: TrainingSet) -> FitResult:
        """Learn `parameters`, and leave `state` at the end of `training.history`."""

    def reset_state(self) -> None:
        """Set `state` to its value before any match."""
        self.state = {}

    def update_state(self, matches: Matches) -> None:  # noqa: B027 (a stateless component needs none)
        """Learn whole periods. One call with several must equal one call per period."""

    @abstractmethod
    def compute_signals(self, matches: Matches, inputs: Inputs) -> Arrays:
        """Return the signals of `matches`, each independent of the others; modify nothing."""


def replay_state(component: Component, history: Matches, cutoff: Array) -> Iterator[slice]:
    """Rebuild the state over `history`, and yield the range of the queries at each cutoff."""
    component.reset_state()
    cutoffs, starts = np.unique(cutoff, return_index=True)
    learned_count = 0
    for count, (start, stop) in zip(cutoffs, pairwise([*starts, len(cutoff)]), strict=True):
        component.update_state(history.select(slice(learned_count, count)))
        learned_count = count
        yield slice(start, stop)
    component.update_state(history.select(slice(learned_count, None)))


def replay_signals(component: Component, training: TrainingSet) -> Arrays:
    """Rebuild the state of a component without dependencies, and return its query signals."""
    queries = training.queries.hide_results()
    parts = [
        component.compute_signals(queries.select(selection), {})
        for selection in replay_state(component, training.history, training.cutoff)
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
