import errno
import json
import multiprocessing
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from optmatch import Client, OptMatchError
from optmatch_assets.definitions import champion_assets
from optmatch_pipelines.instance import open_instance
from tests.games import FIXTURES, LIGHT_CONFIG, copy_client, list_parent_runs, select_days

DAY_COUNT = 5
KILLS_PER_DAY = 4


def fail_registration(monkeypatch, errors):
    register_result = champion_assets.register_result

    def register_or_fail(*arguments):
        if errors:
            raise errors.pop()
        return register_result(*arguments)

    monkeypatch.setattr(champion_assets, "register_result", register_or_fail)


@pytest.fixture
def webhook():
    payloads = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            payloads.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", payloads
        server.shutdown()


def test_a_failed_step_fails_the_run_and_keeps_the_champion(
    trained_template, tmp_path, monkeypatch, webhook
):
    url, payloads = webhook
    client = copy_client(
        trained_template, tmp_path / "data", f'{LIGHT_CONFIG}webhook_url = "{url}"'
    )
    fail_registration(monkeypatch, [OSError(errno.ENOSPC, "No space left on device")])
    with pytest.raises(OptMatchError, match=r"champion failed.*No space left"):
        client.run_pipeline(select_days(30))

    assert [run.info.status for run in list_parent_runs(client)] == ["FINISHED", "FAILED"]
    assert client.read_table("predictions", from_date="2026-01-31").is_empty()
    status = client.get_status()
    assert (status.needs_attention, status.champion_version) == (True, "default/1")
    assert [(payload["game"], payload["step"]) for payload in payloads] == [("default", "champion")]

    assert client.run_pipeline().record.iteration == 2
    assert not client.get_status().needs_attention


def test_a_transient_error_is_retried(trained, monkeypatch):
    fail_registration(monkeypatch, [ConnectionResetError(), TimeoutError()])
    assert trained.run_pipeline(select_days(30)).record.iteration == 2
    assert [run.info.status for run in list_parent_runs(trained)] == ["FINISHED"] * 2


def test_a_high_rejection_rate_blocks_training_until_it_is_skipped(trained):
    both_sides_win = select_days(31, 2).drop("score").with_columns(won=True)
    log = pl.concat([select_days(30), both_sides_win], how="diagonal")
    for batch in (log, select_days(33)):
        with pytest.raises(OptMatchError, match="--skip-check rejection_rate"):
            trained.run_pipeline(batch)
    assert trained.get_champion_version() == "default/1"
    assert trained.run_pipeline(skip_checks=["rejection_rate"]).record.iteration == 2
    assert trained.run_pipeline().record is None


def test_corrected_matches_no_longer_count_as_rejected(trained):
    trained.ingest_logs(select_days(30).drop("score").with_columns(won=True))
    assert trained.run_pipeline(select_days(30)).record.new_match_count == 20


def test_unplayed_matches_do_not_block_training(trained):
    scheduled = select_days(31, 5).drop("won", "score", "impact")
    log = pl.concat([select_days(30), scheduled], how="diagonal")
    assert trained.run_pipeline(log).record.new_match_count == 20


def test_a_lost_player_column_blocks_training(trained):
    with pytest.raises(OptMatchError, match=r"check schema.*'player_id'"):
        trained.run_pipeline(select_days(30).drop("player_id"))
    with pytest.raises(OptMatchError, match="unknown check 'shema'"):
        trained.run_pipeline(skip_checks=["shema"])


def test_concurrent_runs_on_one_game_queue(trained):
    def run_day(day):
        return Client(trained.game.data_directory).run_pipeline(select_days(day)).record.iteration

    with ThreadPoolExecutor() as executor:
        assert sorted(executor.map(run_day, (30, 31))) == [2, 3]
    assert trained.get_status().champion.history.match_count == 640


def run_in_child(directory, day, started):
    started.set()
    Client(directory).run_pipeline(select_days(day))


def test_a_run_completes_after_sigkill_at_any_point(trained_template, tmp_path):
    config = LIGHT_CONFIG.replace("refit_fraction = 0.2", "refit_fraction = 9")
    client = copy_client(trained_template, tmp_path / "data", config)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["optmatch_pipelines.execution", "mlflow.pyfunc", "numba"])

    def run_until_timeout(day, timeout):
        started = context.Event()
        child = context.Process(
            target=run_in_child, args=(client.game.data_directory, day, started)
        )
        child.start()
        assert started.wait(120)
        start_time = time.monotonic()
        child.join(timeout)
        child.kill()
        child.join()
        return time.monotonic() - start_time

    duration = run_until_timeout(30, None)
    generator = random.Random(0)
    for day in range(31, 31 + DAY_COUNT):
        for _ in range(KILLS_PER_DAY):
            run_until_timeout(day, generator.uniform(0, duration))
            assert len(client.read_table("appearances")) in (120 * day, 120 * (day + 1))
            assert len(client.predict_matches(FIXTURES)) == 40
        client.run_pipeline(select_days(day))
        assert client.get_status().champion.history.match_count == 20 * (day + 1)

    clean = Client(tmp_path / "clean")
    clean.ingest_logs(select_days(0, 31 + DAY_COUNT))
    for table in ("appearances", "synergy_edges", "suppression_edges"):
        assert_frame_equal(client.read_table(table), clean.read_table(table))
    assert "RUNNING" not in {run.info.status for run in list_parent_runs(client)}
    with open_instance(client.game.data_directory) as instance:
        assert all(run.is_finished for run in instance.get_runs())
