"""The pipeline on PostgreSQL, S3 and Dask. The tests share the services, with one game each."""

import io
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from optmatch import Client, OptMatchError
from optmatch_assets.cluster import connect_cluster
from optmatch_assets.game import list_games
from optmatch_ml.registry import DEFAULT_MODELS, resolve_components
from optmatch_pipelines.instance import open_instance
from optmatch_warehouse.file_io import open_filesystem, write_file
from tests.cluster.season import (
    FIXTURES,
    LOG_TABLES,
    SEASON,
    SEASON_LOG,
    SEASON_MATCH_COUNT,
    assert_tables_equal,
)
from tests.cluster.services import BUCKET, HOST, PASSWORD
from tests.games import LIGHT_CONFIG, create_client, list_parent_runs

RETENTION_CONFIG = f"{LIGHT_CONFIG}\n[retention]\nmodel_version_count = 2\n"


def find_busy_worker(deployment, dask):
    workers = dask.scheduler_info()["workers"]
    busy_names = [workers[address]["name"] for address, keys in dask.processing().items() if keys]
    return next((each for each in deployment.workers if each.directory.name in busy_names), None)


def test_a_backfill_survives_a_killed_worker_and_is_served_from_the_registry(
    deployment, embedded, tmp_path
):
    reference, expected_tables = embedded
    content = io.BytesIO()
    SEASON_LOG.write_parquet(content)
    write_file(f"s3://{BUCKET}/logs/2026.parquet", content.getvalue())
    client = create_client(tmp_path / "driver", game="backfill")
    dask = connect_cluster()
    dask.wait_for_workers(2)

    with ThreadPoolExecutor(1) as executor:
        backfill = executor.submit(client.backfill_logs, f"s3://{BUCKET}/logs", season=SEASON)
        # A worker's first task imports the package, so it lasts longer than the polling interval.
        worker = deployment.scheduler.wait_until(
            lambda: backfill.done() or find_busy_worker(deployment, dask)
        )
        assert not backfill.done(), backfill.result()
        worker.stop()
        record = backfill.result().record

    arguments = [sys.executable, "-m", "optmatch", "serve", "--port", deployment.ports["serve"]]
    arguments += ["--game", "backfill", "--data-dir", tmp_path / "server"]
    server = deployment.start_service("serve", arguments, deployment.variables)
    assert record.history.match_count == SEASON_MATCH_COUNT
    assert_tables_equal(client, expected_tables)
    local_names = {path.name for path in client.game.data_directory.iterdir() if path.is_dir()}
    assert local_names == {"games", "locks", "cache"}
    with open_instance(client.game.data_directory) as instance:
        assert instance.get_run_by_id(client.get_status().last_run.dagster_run_id).is_success

    expected = reference.predict_matches(FIXTURES)
    predicted = Client(tmp_path / "empty", "backfill").predict_matches(FIXTURES)
    assert_frame_equal(predicted, expected)
    assert "backfill" in list_games(tmp_path / "empty")

    url = deployment.get_url("serve")
    server.wait_until(lambda: httpx.get(f"{url}/health").is_success)
    deployment.database.stop()  # a loaded champion needs no service
    response = httpx.post(f"{url}/v1/predict", json={"appearances": FIXTURES.to_dicts()})
    server.stop()
    assert response.raise_for_status().json()["model_version"] == "backfill/1"
    served = pl.DataFrame(response.json()["predictions"])
    assert served["win_probability"].to_list() == pytest.approx(list(expected["win_probability"]))


def test_a_copied_warehouse_is_retrained_with_every_default_model(deployment, embedded, tmp_path):
    reference, expected_tables = embedded
    source = reference.game.data_directory / "warehouse" / "default"
    filesystem, root = open_filesystem(deployment.variables["OPTMATCH_STORAGE_URI"])
    filesystem.put(str(source), f"{root}/warehouse/moved", recursive=True)
    client, dask = Client(tmp_path, "moved"), connect_cluster()
    dask.wait_for_workers(2)
    dask.get_task_stream()  # starts the scheduler's recording

    record = client.run_pipeline().record

    assert (record.iteration, record.history.match_count) == (1, SEASON_MATCH_COUNT)
    assert set(record.metrics) == set(DEFAULT_MODELS)
    fits = [task for task in dask.get_task_stream() if "fit_stored_component" in task["key"]]
    assert len(fits) == len(resolve_components(DEFAULT_MODELS))
    assert len({task["worker"] for task in fits}) == 2
    assert_tables_equal(client, expected_tables, LOG_TABLES)
    assert client.predict_matches(FIXTURES)["win_probability"].sum() == pytest.approx(2)
    # The copy includes the retained batch, which holds the matches of the other season too.
    assert client.game.warehouse.load_retained_batches().added_count == 150


def test_a_users_mlflow_server_stores_and_prunes_the_models(deployment, tmp_path, monkeypatch):
    server = deployment.mlflow_server
    url = deployment.get_url("mlflow")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url.replace("://", f"://user:{PASSWORD}@"))
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    for name in ("OPTMATCH_STORAGE_URI", "OPTMATCH_DASK_SCHEDULER"):
        monkeypatch.delenv(name)
    client = create_client(tmp_path / "driver", RETENTION_CONFIG, "proxied")
    client.ingest_logs(SEASON_LOG.head(600))
    server.wait_until(lambda: httpx.get(f"{url}/health").is_success)

    for iteration in range(3):
        result = client.run_pipeline(SEASON_LOG.slice(600 + 6 * iteration, 6))

    assert result.status.mlflow_url.startswith(f"{url}/#/experiments/")
    assert [run.info.status for run in list_parent_runs(client)] == ["FINISHED"] * 3
    assert len(list(server.directory.glob("**/files/iteration.json"))) == 2
    reader = Client(tmp_path / "empty", "proxied")
    assert_frame_equal(reader.predict_matches(FIXTURES), client.predict_matches(FIXTURES))
    reader.game.registry.set_champion(1)
    with pytest.raises(OptMatchError, match="were pruned"):
        reader.predict_matches(FIXTURES)

    server.stop()
    with pytest.raises(OptMatchError, match=f"API request to http://...@{HOST}"):
        client.run_pipeline()
    deployment.assert_password_is_absent(tmp_path)
