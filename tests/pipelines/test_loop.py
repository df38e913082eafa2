import copy
import logging
import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from optmatch import Client, OptMatchError
from optmatch_ml.baselines.elo import Elo
from optmatch_ml.champion import Champion
from optmatch_pipelines.instance import open_instance
from tests.games import (
    FIXTURES,
    LIGHT_CONFIG,
    LOG,
    copy_client,
    create_client,
    list_parent_runs,
    select_days,
)

METRIC_NAMES = {"log_loss", "brier_score", "accuracy", "calibration_error"}


def test_an_iteration_is_one_parent_run_with_a_child_per_model(trained_template):
    tracking = trained_template.game.tracking.client
    (parent,) = list_parent_runs(trained_template)
    children = tracking.search_runs(
        [parent.info.experiment_id], f"tags.mlflow.parentRunId = '{parent.info.run_id}'"
    )
    assert {run.data.tags["model"] for run in children} == {"elo", "side-only", "skill-filter"}
    assert {run.info.status for run in (parent, *children)} == {"FINISHED"}
    assert all(run.data.metrics.keys() >= METRIC_NAMES for run in children)
    inputs = tracking.get_run(parent.info.run_id).inputs.dataset_inputs
    assert {each.dataset.name for each in inputs} >= {"appearances", "synergy_edges"}

    with open_instance(trained_template.game.data_directory) as instance:
        dagster_run = instance.get_run_by_id(parent.data.tags["dagster_run_id"])
    assert dagster_run.tags["mlflow_run_id"] == parent.info.run_id


def test_logged_scores_are_those_of_the_stored_predictions(trained_template):
    winners = trained_template.read_table("predictions").filter("won", model="elo")
    logged = list_parent_runs(trained_template)[0].data.metrics["log_loss"]
    assert -winners["win_probability"].log().mean() == pytest.approx(logged)


def test_nothing_is_retrained_without_new_matches(trained):
    result = trained.run_pipeline(select_days(0, 5))
    assert (result.record, result.ingest.skipped_count) == (None, 100)
    assert len(list_parent_runs(trained)) == 1


def test_new_matches_are_predicted_by_the_champion_before_it_learns_them(trained):
    expected = trained.predict_matches(select_days(30))
    before = trained.predict_matches(FIXTURES)
    record = trained.run_pipeline(select_days(30)).record

    stored = trained.read_table("predictions", from_date="2026-01-31").filter(model="elo")
    paired = expected.join(stored, on=["match_id", "side"])
    assert len(paired) == 40
    np.testing.assert_allclose(paired["win_probability"], paired["win_probability_right"])
    assert (record.fit.iteration, record.model_name) == (1, "elo")
    assert trained.get_champion_version() == "default/2"
    assert not trained.predict_matches(FIXTURES).equals(before)


def test_growth_triggers_a_refit_that_the_gate_judges(trained):
    record = trained.run_pipeline(select_days(30, 8)).record
    assert record.fit.iteration == 2
    assert "not significantly worse" in list_parent_runs(trained)[-1].data.tags["decision"]


def test_a_worse_refit_is_rejected_and_the_state_still_advances(trained, monkeypatch):
    fit_parameters = Elo.fit_parameters

    def fit_backwards(self, training):
        result = fit_parameters(self, training)
        self.parameters["calibration_slope"] *= -0.7
        return result

    monkeypatch.setattr(Elo, "fit_parameters", fit_backwards)
    record = trained.run_pipeline(select_days(30, 8)).record
    assert "rejected" in record.decision
    assert (record.fit.iteration, record.history.match_count) == (1, 760)
    assert trained.run_pipeline(select_days(38)).record.last_fit_attempt.iteration == 2


def test_a_significantly_better_model_type_takes_over(tmp_path):
    config = LIGHT_CONFIG.replace(
        'champion = "elo"', 'champion = "side-only"\nwindow_match_count = 150'
    )
    record = create_client(tmp_path, config).run_pipeline(LOG).record
    assert record.model_name in {"elo", "skill-filter"}
    assert "replaces side-only" in record.decision


def test_state_is_recomputed_from_before_a_late_match(trained):
    models = copy.deepcopy(trained.load_champion().models)
    models.vocabulary.extend(select_days(30, 2))
    models.update_state(models.vocabulary.encode_log(select_days(30, 2)).matches)
    expected = Champion(models, "elo", "").predict_matches(FIXTURES)

    trained.run_pipeline(select_days(31))
    record = trained.run_pipeline(select_days(30)).record
    assert record.fit.iteration == 1
    assert_frame_equal(trained.predict_matches(FIXTURES), expected)


def test_deleted_training_matches_force_a_refit_and_leave_the_predictions(trained):
    trained.delete_matches(from_date="2026-01-20", to_date="2026-01-27")
    assert trained.read_table("predictions", to_date="2026-01-27").is_empty()
    record = trained.run_pipeline().record
    assert (record.fit.iteration, record.history.match_count) == (2, 440)


def test_a_full_refresh_equals_a_first_run_on_the_same_matches(trained_template, tmp_path):
    client = create_client(tmp_path)
    client.run_pipeline(select_days(10, 20))
    client.run_pipeline(select_days(0, 10), full_refresh=True)
    for model in ("elo", "skill-filter"):
        expected = trained_template.predict_matches(FIXTURES, model)
        assert_frame_equal(client.predict_matches(FIXTURES, model), expected)


def test_rollback_pins_the_previous_champion_until_it_is_unpinned(trained):
    with pytest.raises(OptMatchError, match="no predecessor"):
        trained.roll_back_champion()
    original = trained.predict_matches(FIXTURES)
    trained.run_pipeline(select_days(30))
    assert trained.roll_back_champion() == "default/1"
    trained.run_pipeline(select_days(31))
    assert trained.run_pipeline().record is None
    assert_frame_equal(trained.predict_matches(FIXTURES), original)

    trained.unpin_champion()
    assert trained.run_pipeline().record.history.match_count == 640
    assert trained.get_champion_version() == "default/4"


def test_retention_prunes_old_weights_but_no_run(trained_template, tmp_path):
    config = f"{LIGHT_CONFIG}[retention]\nmodel_version_count = 2"
    client = copy_client(trained_template, tmp_path / "data", config)
    for day in (30, 31):
        client.run_pipeline(select_days(day))
    registry = client.game.registry
    has_files = [
        registry.fetch_files(registry.get_version(number)).exists() for number in (1, 2, 3)
    ]
    assert has_files == [False, True, True]
    assert len(list_parent_runs(client)) == 3
    assert client.roll_back_champion() == "default/2"
    assert len(trained_template.predict_matches(FIXTURES)) == 40  # the copy pruned only its own


def test_a_moved_data_directory_keeps_working(trained, tmp_path):
    expected = trained.predict_matches(FIXTURES)
    moved = Client(shutil.move(trained.game.data_directory, tmp_path / "moved 100% é"))
    assert_frame_equal(moved.predict_matches(FIXTURES), expected)
    assert moved.run_pipeline(select_days(30)).record.iteration == 2


def test_a_short_log_is_stored_and_then_gives_a_provisional_model(tmp_path):
    client = Client(tmp_path)
    log = LOG.with_columns(pl.col("start_time").first())  # one timestamp: no natural split
    assert "training needs 8 more" in client.run_pipeline(log[:72]).status.message
    assert client.run_pipeline(log[:180]).record.is_provisional
    version = client.game.tracking.client.get_model_version_by_alias("default", "champion")
    assert version.tags["provisional"] == "true"
    assert client.predict_matches(FIXTURES)["win_probability"].is_between(0.05, 0.95).all()


def test_backfill_loads_one_range_at_a_time_and_trains_once(tmp_path):
    client, path = create_client(tmp_path), tmp_path / "log.parquet"
    LOG.write_parquet(path)
    assert client.backfill_logs(path, from_date="2026-02-01").ingest.added_count == 580
    assert client.backfill_logs(to_date="2026-01-31").ingest.added_count == 620
    assert len(list_parent_runs(client)) == 2
    assert client.get_status().champion.history.match_count == 1_200


def test_nightly_late_matches_are_scored_without_replaying_the_history(tmp_path, caplog):
    client = create_client(tmp_path, f'time_zone = "America/New_York"\n{LIGHT_CONFIG}')
    client.run_pipeline(select_days(0, 30))
    late = select_days(30).clear()
    with caplog.at_level("INFO", "optmatch_assets.progress"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(logging.getLogger("optmatch_assets"), "propagate", True)
        for day in range(30, 34):
            matches = select_days(day)
            client.run_pipeline(pl.concat([late, matches[:-12], matches[-6:]]))
            late = matches[-12:-6]
    assert "Scoring the champion" in caplog.text
    assert "Recomputing" not in caplog.text
    scored = client.read_table("predictions").filter("won", model="elo")["match_id"]
    assert scored.is_unique().all()
    assert select_days(30, 3)["match_id"].is_in(scored.implode()).all()


def test_a_backfill_from_the_source_loads_only_its_range_and_keeps_corrections(tmp_path):
    client = create_client(tmp_path, f'source = "../archive.csv"\n{LIGHT_CONFIG}')
    pl.concat([select_days(0)[:30], select_days(40)[:30]]).write_csv(tmp_path / "archive.csv")
    correction = select_days(0)[:6].with_columns(impact=1.0)
    client.ingest_logs(correction)
    assert client.backfill_logs(to_date="2026-01-31").ingest.conflict_count == 1
    stored = client.read_table("appearances")
    assert (len(stored), stored["impact"][:6].unique().to_list()) == (30, [1.0])


def test_a_full_refresh_recovers_from_lost_model_files(trained):
    registry = trained.game.registry
    shutil.rmtree(registry.fetch_files(registry.get_champion()))
    with pytest.raises(OptMatchError, match="--full-refresh"):
        trained.predict_matches(FIXTURES)
    trained.run_pipeline(full_refresh=True)
    assert len(trained.predict_matches(FIXTURES)) == 40


def test_after_a_rollback_a_refit_is_compared_with_the_restored_champion(
    trained_template, tmp_path
):
    config = LIGHT_CONFIG.replace("refit_fraction = 0.2", "refit_fraction = 0.01")
    client = copy_client(trained_template, tmp_path / "data", config)
    client.run_pipeline(select_days(30))
    client.roll_back_champion()
    first = client.run_pipeline(select_days(31)).record.decision
    client.unpin_champion()
    second = client.run_pipeline().record.decision
    assert "log loss difference" in second
    assert first == f"{second} None of this takes effect while the champion is pinned."
