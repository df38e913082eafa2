"""The OptMatch paper's protocol (section 5.2) and metrics (section 6.1.3), for one data set."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from optmatch_ml.arrays import Array
from optmatch_ml.encoding import Vocabulary
from optmatch_ml.matches import Matches
from optmatch_ml.model_set import ModelSet
from optmatch_ml.registry import resolve_components
from optmatch_ml.settings import ModelSettings
from optmatch_ml.training_set import build_training_set
from optmatch_warehouse.errors import OptMatchError

TRAINING_FRACTION = 0.8
MIN_TRAINING_MATCH_COUNT = 40
QUICK_MAX_STEPS = 20

type Options = tuple[tuple[str, Any], ...]


@dataclass(frozen=True)
class Trial:
    """A model, and the options that it sets on top of a preset."""

    model: str
    network: Options
    embeddings: Options

    def build_settings(self, preset: str, seed: int, quick: bool) -> ModelSettings:
        """Return the configuration that a user would write for this trial."""
        network = dict(self.network) | ({"max_steps": QUICK_MAX_STEPS} if quick else {})
        skill = {"tuning_iterations": 0} if quick else {}
        return ModelSettings.model_validate(
            {
                "preset": preset,
                "seed": seed,
                "network": network,
                "skill": skill,
                "embeddings": dict(self.embeddings),
            }
        )


def compute_accuracy(prediction: Array, matches: Matches) -> float:
    """Equation 23, over the decisive matches: a prediction of 0 or more is a win for side 0."""
    return float(np.mean(((prediction >= 0) == matches.result)[matches.result != 0.5]))


def compute_score_metrics(relative_outcome: Array, matches: Matches) -> dict[str, float]:
    """Return the errors of a predicted relative outcome, and the accuracy of its sign."""
    error = relative_outcome - matches.relative_outcome
    return {
        "mae": float(np.abs(error).mean()),
        "rmse": float(np.sqrt(np.mean(error**2))),
        "transfer_accuracy": compute_accuracy(relative_outcome, matches),
    }


def split_by_time(name: str, appearances: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the first 80% of the matches and the rest, without splitting a timestamp."""
    times = appearances.unique("match_id")["start_time"].sort()
    boundary = times.slice(int(TRAINING_FRACTION * len(times)), 1).first()
    training_count = (times < boundary).sum() if len(times) else 0
    if training_count < MIN_TRAINING_MATCH_COUNT:
        raise OptMatchError(
            f"log {name!r} must have at least {MIN_TRAINING_MATCH_COUNT} matches that start before "
            f"its last 20%, got {training_count}"
        )
    is_training = pl.col("start_time") < boundary
    return appearances.filter(is_training), appearances.filter(~is_training)


class TrialRunner:
    """Fits trials on one split. Consecutive trials share each dependency that is unchanged."""

    def __init__(self, training_log: pl.DataFrame, test_log: pl.DataFrame) -> None:
        vocabulary = Vocabulary.build(training_log)
        history = vocabulary.encode_log(training_log).matches
        self.training = build_training_set(history, vocabulary.layout, seed=0)
        self.test = vocabulary.encode_log(test_log).matches
        self.models = ModelSet(ModelSettings(), vocabulary)
        self.fit_keys: dict[str, object] = {}
        self.fit_seconds: dict[str, float] = {}
        self.results: dict[tuple[str, str], dict[str, float]] = {}

    def run_trial(self, model: str, settings: ModelSettings) -> dict[str, float]:
        """Return the test metrics and CPU times of `model`. A repeated trial is fitted once."""
        key = model, settings.model_dump_json()
        if key not in self.results:
            self.results[key] = self._measure_model(model, settings)
        return self.results[key]

    def _measure_model(self, model: str, settings: ModelSettings) -> dict[str, float]:
        self.models.settings = settings
        for name in resolve_components([model]):
            if self.fit_keys.get(name) != (key := _get_fit_key(name, model, settings)):
                start = time.process_time()
                self.training.inputs[name] = self.models.fit_component(name, self.training).signals
                self.fit_keys[name], self.fit_seconds[name] = key, time.process_time() - start
        inputs = self.models.compute_signals(self.test, [model])
        start = time.process_time()
        self.models.components[model].compute_signals(self.test.hide_results(), inputs)
        predict_seconds = (time.process_time() - start) / len(self.test)

        logit = inputs[model]["logit"]
        relative_outcome = inputs[model].get("relative_outcome", self._fit_slope(model) * logit)
        return compute_score_metrics(relative_outcome, self.test) | {
            "accuracy": compute_accuracy(logit, self.test),
            "train_seconds": self.fit_seconds[model],
            "predict_seconds": predict_seconds,
            "hero2vec_seconds": self.fit_seconds.get("hero-embeddings", np.nan),
        }

    def _fit_slope(self, model: str) -> float:
        """Return the relative outcome per unit of logit, for a model that predicts only a logit."""
        logit = self.training.inputs[model]["logit"]
        weighted = logit * self.training.weight
        return float(weighted @ self.training.queries.relative_outcome / (weighted @ logit + 1e-9))


def _get_fit_key(name: str, model: str, settings: ModelSettings) -> object:
    """Return the settings that decide whether the component `name` must be fitted again."""
    if name == "hero-embeddings":
        return settings.seed, settings.embeddings
    if name == "player-vectors":
        return settings.seed, settings.embeddings, settings.network.embedding_layer
    if name in (model, "optmatch-net"):
        return settings
    return name  # the rating models are fitted once, under the first seed
