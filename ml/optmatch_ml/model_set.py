"""Components that were fitted together, and that move through time together."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from optmatch_ml.arrays import Arrays
from optmatch_ml.component import Component, FitResult
from optmatch_ml.encoding import Vocabulary
from optmatch_ml.matches import Matches
from optmatch_ml.outcomes import Outcomes, build_outcomes, fit_outcome_head
from optmatch_ml.registry import COMPONENTS, DEFAULT_MODELS, resolve_components
from optmatch_ml.settings import ModelSettings
from optmatch_ml.training_set import TrainingSet, build_training_set


@dataclass
class ModelSet:
    """Components by name, with the vocabulary and the time that their states share."""

    settings: ModelSettings
    vocabulary: Vocabulary
    components: dict[str, Component] = field(default_factory=dict)
    state_time_days: float = 0.0  # of the last learned match

    @property
    def model_names(self) -> list[str]:
        """The names of the components that predict outcomes."""
        return [name for name in self.components if COMPONENTS[name].predicts_outcomes]

    def create_component(self, name: str) -> Component:
        """Add an unfitted component, and return it."""
        component = COMPONENTS[name].load_class()(self.settings, self.vocabulary.layout)
        self.components[name] = component
        return component

    def fit_component(self, name: str, training: TrainingSet) -> FitResult:
        """Fit and add one component. `training.inputs` must hold its dependencies' signals."""
        component = self.create_component(name)
        result = component.fit_parameters(training)
        if COMPONENTS[name].predicts_outcomes:
            head = fit_outcome_head(result.signals, training.queries, training.weight)
            component.parameters |= head
        self.state_time_days = float(training.history.time_days[-1])
        return result

    def reset_state(self) -> None:
        """Set every state to its value before any match; parameters stay."""
        for component in self.components.values():
            component.reset_state()
        self.state_time_days = 0.0

    def update_state(self, matches: Matches) -> None:
        """Learn whole periods of finished matches."""
        if len(matches):
            for component in self.components.values():
                component.update_state(matches)
            self.state_time_days = float(matches.time_days[-1])

    def compute_signals(self, matches: Matches, names: Iterable[str]) -> dict[str, Arrays]:
        """Return the signals of the named components and their dependencies."""
        age_days = np.maximum(matches.time_days - self.state_time_days, 0.0)
        matches = replace(matches.hide_results(), age_days=age_days)
        signals: dict[str, Arrays] = {}
        for name in resolve_components(names):
            signals[name] = self.components[name].compute_signals(matches, signals)
        return signals

    def predict_outcomes(self, matches: Matches, names: Sequence[str]) -> dict[str, Outcomes]:
        """Predict `matches` with each named model. No model receives their results."""
        signals = self.compute_signals(matches, names)
        return {
            name: build_outcomes(self.components[name].parameters, signals[name], matches)
            for name in names
        }

    def iterate_predictions(self, matches: Matches) -> Iterator[dict[str, Outcomes]]:
        """Yield every model's predictions for each period, and then learn that period."""
        for period in matches.iterate_periods():
            outcomes = self.predict_outcomes(period, self.model_names)
            self.update_state(period)
            yield outcomes


def fit_model_set(
    appearances: pl.DataFrame,
    settings: ModelSettings,
    names: Iterable[str] = DEFAULT_MODELS,
    stints: pl.DataFrame | None = None,
) -> ModelSet:
    """Fit the named models and their dependencies on all of `appearances`."""
    models = ModelSet(settings, Vocabulary.build(appearances))
    history = models.vocabulary.encode_log(appearances, stints).matches
    training = build_training_set(history, models.vocabulary.layout, settings.seed)
    for name in resolve_components(names):
        training.inputs[name] = models.fit_component(name, training).signals
    return models
