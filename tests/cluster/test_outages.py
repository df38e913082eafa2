"""Services that stop during a run."""

import time

import pytest

from optmatch import Client, OptMatchError
from optmatch_assets import cluster
from optmatch_assets.definitions import champion_assets, steps, training_assets
from optmatch_assets.edges import refresh_edges
from optmatch_assets.loop.fitting import fit_component, prepare_refit
from optmatch_assets.loop.planning import plan_iteration
from optmatch_assets.loop.records import FitReport
from optmatch_assets.tracking.runs import ParentRun
from optmatch_pipelines.instance import open_instance
from tests.cluster.season import SEASON, SEASON_LOG, assert_tables_equal
from tests.cluster.services import HOST, PASSWORD
from tests.games import LIGHT_CONFIG, create_client, list_parent_runs


def inject_callback(monkeypatch, module, function_name, callback):
    """Call `callback` once, when the function first returns."""
    function, callbacks = getattr(module, function_name), [callback]

    def call_both(*arguments):
        result = function(*arguments)
        if callbacks:
            callbacks.pop()()
        return result

    monkeypatch.setattr(module, function_name, call_both)


def test_a_backfill_fails_clearly_in_long_outages_and_outlasts_a_short_one(
    deployment, embedded, tmp_path, monkeypatch, caplog
):
    def run_backfill(retry_count):
        config = f"{LIGHT_CONFIG}retry_count = {retry_count}"
        return create_client(tmp_path, config, "outage").backfill_logs(SEASON_LOG, season=SEASON)

    def stop_both():
        deployment.object_store.stop()
        deployment.database.stop()

    monkeypatch.setattr("dagster_postgres.utils.calculate_delay", lambda **options: 0.1)
    inject_callback(monkeypatch, steps, "record_status", deployment.object_store.stop)
    with pytest.raises(OptMatchError, match=f"connect.*{HOST}:{deployment.ports['s3.port']}"):
        run_backfill(retry_count=0)
    deployment.restore_services()
    assert Client(tmp_path, "outage").get_status().needs_attention

    inject_callback(monkeypatch, training_assets, "prepare_refit", deployment.database.stop)
    with pytest.raises(OptMatchError, match="cannot connect to Dagster's database"):
        run_backfill(retry_count=0)
    with pytest.raises(OptMatchError, match="cannot connect to MLFLOW_TRACKING_URI"):
        Client(tmp_path, "outage").get_status()
    deployment.restore_services()
    assert Client(tmp_path, "outage").get_status().needs_attention

    # The retry of the last step finds its version registered already.
    inject_callback(monkeypatch, champion_assets, "register_result", stop_both)
    inject_callback(monkeypatch, steps, "describe_error", deployment.restore_services)
    run_backfill(retry_count=1)

    client = Client(tmp_path, "outage")
    assert "Retrying champion" in caplog.text
    assert_tables_equal(client, embedded[1])
    assert len(client.read_table("batches")) == 1
    assert [version.number for version in client.game.registry.list_retained_versions()] == [1]
    assert [run.info.status for run in list_parent_runs(client)] == ["FAILED", "FINISHED"]
    assert not client.get_status().needs_attention
    with open_instance(tmp_path) as instance:
        assert all(run.is_finished for run in instance.get_runs())
    assert PASSWORD not in caplog.text
    deployment.assert_password_is_absent(tmp_path)


def test_workers_that_lack_the_storage_are_an_error(deployment, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPTMATCH_STORAGE_URI", "relative")  # another directory on each worker
    client = Client(tmp_path)
    client.ingest_logs(SEASON_LOG.head(60))
    with pytest.raises(OptMatchError, match=r"finds 0 matches.*expected 10"):
        refresh_edges(client.game, "synergy_edges")


def test_a_fit_that_outlives_its_run_is_discarded(deployment, tmp_path):
    client = create_client(tmp_path, game="stale")
    client.ingest_logs(SEASON_LOG.head(180))
    game = client.game
    prepare_refit(game, plan_iteration(game, is_full_refresh=False).refit)
    ParentRun(experiment_id="1", run_id="current", url="").write(game.work_uri)

    with pytest.raises(OptMatchError, match="its run earlier has ended"):
        fit_component(game, "side-only", ["side-only"], "earlier")
    with pytest.raises(FileNotFoundError):
        FitReport.read(f"{game.work_uri}/side-only")
    report = fit_component(game, "side-only", ["side-only"], "current")
    assert FitReport.read(f"{game.work_uri}/side-only") == report


def test_the_loss_of_every_worker_or_the_scheduler_is_a_transient_error(deployment, monkeypatch):
    dask = cluster.connect_cluster()
    future = dask.submit(time.sleep, 600)
    deployment.scheduler.wait_until(lambda: any(dask.processing().values()))
    for worker in deployment.workers:
        worker.stop()
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 1)
    with pytest.raises(TimeoutError, match="had no worker for 1 s"):
        cluster.wait_for_result(future)

    deployment.scheduler.stop()
    with pytest.raises(OSError, match="OPTMATCH_DASK_SCHEDULER") as caught:
        cluster.wait_for_result(future)
    assert steps.is_transient(caught.value)

    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 120)
    deployment.restore_services()
    assert cluster.map_tasks(sum, [1, 2]) == [1, 2]
