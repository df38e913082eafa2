import os
from datetime import UTC, datetime

import dagster as dg
import pytest

from optmatch import OptMatchError, build_definitions
from optmatch_pipelines.code_location import load_definitions
from optmatch_pipelines.jobs import RANGE_END_TAG, RANGE_START_TAG
from tests.games import LIGHT_CONFIG, create_client, select_days


@pytest.fixture
def client(tmp_path):
    (tmp_path / "incoming").mkdir()
    config = 'source = "../incoming"\n' + LIGHT_CONFIG.replace("settle_seconds = 0", "")
    return create_client(tmp_path, config, "lol-esports")


def write_settled_file(client, name, frame):
    path = client.game.data_directory / "incoming" / name
    frame.write_csv(path)
    os.utime(path, (0, 0))


def test_games_merge_into_a_users_own_definitions(tmp_path):
    @dg.asset(deps=[dg.AssetKey(["lol-esports", "champion"])])
    def dashboard(): ...

    ours = build_definitions(tmp_path, ["lol-esports", "nba"])
    merged = dg.Definitions.merge(
        ours, dg.Definitions([dashboard], executor=dg.multiprocess_executor)
    )
    dg.Definitions.validate_loadable(merged)
    specs = ours.resolve_all_asset_specs()
    assert {spec.key.path[0] for spec in specs} == {"lol-esports", "nba"}
    assert all(spec.description for spec in specs)
    assert list(tmp_path.iterdir()) == []


def test_games_that_dagster_cannot_tell_apart_are_refused(tmp_path):
    with pytest.raises(OptMatchError, match="rename one"):
        build_definitions(tmp_path, ["a-b", "a_b"])


def test_the_code_location_loads_the_data_directorys_games(client, monkeypatch):
    monkeypatch.setenv("OPTMATCH_DATA_DIR", str(client.game.data_directory))
    assert load_definitions().resolve_job_def("lol_esports_loop").name == "lol_esports_loop"


def test_the_sensor_waits_for_a_complete_file_and_the_schedule_trains_on_it(client):
    definitions = build_definitions(client.game.data_directory)
    sensor = definitions.resolve_sensor_def("lol_esports_source")
    instance = dg.DagsterInstance.ephemeral()

    def list_sensor_requests():
        context = dg.build_sensor_context(instance, definitions=definitions)
        return sensor.evaluate_tick(context).run_requests

    select_days(0).write_csv(client.game.data_directory / "incoming" / "log.csv")
    assert list_sensor_requests() == []
    write_settled_file(client, "log.csv", select_days(25, 10))
    assert len(list_sensor_requests()) == 1
    definitions.resolve_job_def("lol_esports_ingest").execute_in_process(instance=instance)
    assert list_sensor_requests() == []

    context = dg.build_schedule_context(
        instance, datetime.now(UTC), repository_def=definitions.get_repository_def()
    )
    (request,) = (
        definitions.resolve_schedule_def("lol_esports_nightly").evaluate_tick(context).run_requests
    )
    assert (request.tags[RANGE_START_TAG], request.tags[RANGE_END_TAG]) == (
        "2026-01-01",
        "2026-02-01",
    )
    write_settled_file(client, "late.csv", select_days(35))
    job = definitions.resolve_job_def("lol_esports_loop")
    result = job.execute_in_process(instance=instance, tags=request.tags)
    months = instance.get_materialized_partitions(dg.AssetKey(["lol-esports", "appearances"]))
    assert months == {"2026-01-01", "2026-02-01"}
    assert client.get_status().champion.history.match_count == 220
    for event in result.get_asset_materialization_events():
        metadata = event.step_materialization_data.materialization.metadata
        assert metadata.keys() >= {"dagster/row_count", "dagster/column_schema", "preview"}


def test_a_dagster_backfill_loads_only_its_months(client):
    write_settled_file(client, "log.csv", select_days(25, 10))
    job = build_definitions(client.game.data_directory).resolve_implicit_global_asset_job_def()
    tags = {RANGE_START_TAG: "2026-02-01", RANGE_END_TAG: "2026-02-01", "dagster/backfill": "id"}
    job.execute_in_process(asset_selection=[dg.AssetKey(["lol-esports", "appearances"])], tags=tags)
    assert client.get_status().match_count == 80
