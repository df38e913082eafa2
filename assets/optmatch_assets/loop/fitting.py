"""Fits the components of a refit one at a time, through files in the work directory."""

import time
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from optmatch_assets.cluster import connect_cluster, wait_for_result
from optmatch_assets.game import Game
from optmatch_assets.loop.history import encode_matches, read_rows
from optmatch_assets.loop.records import Fit, FitReport
from optmatch_assets.loop.work_directory import get_refit_uri
from optmatch_assets.tracking.runs import ParentRun
from optmatch_ml.encoding import Vocabulary, detect_layout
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
from optmatch_warehouse.errors import OptMatchError

if TYPE_CHECKING:
    from distributed import Client, Future

LAYOUT_MATCH_COUNT = 150_000
"""A column that none of this many latest matches has is not used."""


def prepare_refit(game: Game, refit: Fit) -> None:
    """Encode the training matches once for all components."""
    index = game.warehouse.read_match_index().head(refit.training.match_count)
    vocabulary = Vocabulary(
        detect_layout(read_rows(game, "appearances", index.tail(LAYOUT_MATCH_COUNT), sort=False))
    )
    history = encode_matches(game, index, vocabulary).matches
    save_matches(f"{game.work_uri}/history.safetensors", history)
    models = ModelSet(game.config.model, vocabulary, state_time_days=float(history.time_days[-1]))
    save_model_set(models, get_refit_uri(game.work_uri))


def fit_component(game: Game, name: str, component_names: list[str], run_id: str) -> FitReport:
    """Fit the component `name`. On a cluster, the first call starts all of them in parallel."""
    if (client := connect_cluster()) is None:
        return _fit_stored_component(game.work_uri, name, run_id)
    try:
        futures = _submit_fits(client, game.work_uri, tuple(component_names), run_id)
        return wait_for_result(futures[name])
    except BaseException:
        _submit_fits.cache_clear()  # a retry submits the tasks again
        raise


@lru_cache(maxsize=16)  # games can run in parallel threads
def _submit_fits(
    client: Client, work_uri: str, names: tuple[str, ...], run_id: str
) -> dict[str, Future[FitReport]]:
    futures: dict[str, Future[FitReport]] = {}
    for name in names:
        upstream = [futures[dependency] for dependency in COMPONENTS[name].dependencies]
        futures[name] = client.submit(
            _fit_stored_component, work_uri, name, run_id, *upstream, pure=False
        )
    return futures


def _fit_stored_component(work_uri: str, name: str, run_id: str, *upstream: FitReport) -> FitReport:
    """Read the inputs from `work_uri` and overwrite the outputs. `upstream` orders Dask's tasks."""
    with suppress(FileNotFoundError):  # the report is written last, so a retry can keep this fit
        return FitReport.read(f"{work_uri}/{name}")
    start_time = time.perf_counter()
    models = load_model_set(get_refit_uri(work_uri))
    history = load_matches(f"{work_uri}/history.safetensors")
    training = build_training_set(history, models.vocabulary.layout, models.settings.seed)
    for dependency in COMPONENTS[name].dependencies:
        training.inputs[dependency] = load_arrays(f"{work_uri}/{dependency}/signals.safetensors")
    result = models.fit_component(name, training)
    # Dask cannot interrupt a running task, so one can outlive its run and reach the next one.
    if ParentRun.read(work_uri).run_id != run_id:
        raise OptMatchError(f"the fit of {name} was discarded: its run {run_id} has ended")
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
