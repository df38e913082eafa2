"""Fits the components of a refit one at a time, through files in the work directory."""

import time

from optmatch_assets.game import Game
from optmatch_assets.loop.history import read_matches
from optmatch_assets.loop.records import Fit, FitReport
from optmatch_ml.encoding import Vocabulary
from optmatch_ml.model_set import ModelSet
from optmatch_ml.persistence import (
    load_arrays,
    load_matches,
    load_model_set,
    save_arrays,
    save_component,
    save_matches,
    save_model_set,
)
from optmatch_ml.registry import COMPONENTS
from optmatch_ml.training_set import build_training_set


def get_refit_uri(work_uri: str) -> str:
    """Return the directory of the model set that is being fitted."""
    return f"{work_uri}/refit"


def prepare_refit(game: Game, refit: Fit) -> None:
    """Encode the training matches once for all components."""
    index = game.warehouse.read_match_index().head(refit.training.match_count)
    appearances, stints = read_matches(game, index)
    vocabulary = Vocabulary.build(appearances)
    history = vocabulary.encode_log(appearances, stints).matches
    save_matches(f"{game.work_uri}/history.safetensors", history)
    models = ModelSet(game.config.model, vocabulary, state_time_days=float(history.time_days[-1]))
    save_model_set(models, get_refit_uri(game.work_uri))


def fit_stored_component(work_uri: str, name: str) -> FitReport:
    """Fit one component. It needs only `work_uri` and overwrites its outputs, so it can rerun."""
    start_time = time.perf_counter()
    models = load_model_set(get_refit_uri(work_uri))
    history = load_matches(f"{work_uri}/history.safetensors")
    training = build_training_set(history, models.vocabulary.layout, models.settings.seed)
    for dependency in COMPONENTS[name].dependencies:
        training.inputs[dependency] = load_arrays(f"{work_uri}/{dependency}/signals.safetensors")
    result = models.fit_component(name, training)
    save_component(models, name, get_refit_uri(work_uri))
    save_arrays(f"{work_uri}/{name}/signals.safetensors", result.signals)
    report = FitReport.model_validate(
        {
            "summary": result.summary,
            "curves": result.curves,
            "seconds": time.perf_counter() - start_time,
        }
    )
    report.write(f"{work_uri}/{name}")
    return report
