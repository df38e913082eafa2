import io
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from optmatch import Client
from optmatch.cli.main import run_command
from tests.games import LOG, copy_client, create_client, list_parent_runs, select_days

LOAD_CHAMPION_SCRIPT = """
import sys, mlflow, pandas
model = mlflow.pyfunc.load_model("models:/default@champion")
assert model.metadata.signature and model.input_example is not None
print(model.predict(pandas.read_csv(sys.argv[1])).to_csv(index=False))
assert "torch" not in sys.modules
"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    command = [sys.executable, "-m", "optmatch", "demo", "--data-dir", "data"]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=True)
    return Client(directory / "data"), process


@pytest.fixture
def invoke(capfd):
    def invoke_command(client, *arguments):
        exit_code = run_command(
            [*map(str, arguments), "--data-dir", str(client.game.data_directory)]
        )
        return exit_code, *capfd.readouterr()

    return invoke_command


def test_demo_prints_its_scores_and_the_next_commands(demo):
    client, process = demo
    assert "optmatch-net" in process.stdout
    assert "optmatch predict" in process.stderr
    assert [path.name for path in client.game.data_directory.parent.iterdir()] == ["data"]
    metrics = client.get_status().champion.metrics
    assert metrics["optmatch-net"]["log_loss"] < metrics["elo"]["log_loss"]


def test_the_registered_model_predicts_like_the_command_in_a_new_process(demo, invoke, monkeypatch):
    client, fixtures = demo[0], demo[0].game.data_directory / "demo-fixtures.csv"
    printed = pl.read_csv(io.StringIO(invoke(client, "predict", fixtures)[1]))
    assert printed.columns[:4] == ["match_id", "side", "win_probability", "expected_margin"]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.game.tracking.uri)
    output = subprocess.check_output([sys.executable, "-c", LOAD_CHAMPION_SCRIPT, fixtures])
    loaded = pl.read_csv(output.strip())
    np.testing.assert_allclose(loaded["win_probability"], printed["win_probability"])
    assert not list(client.game.data_directory.rglob("*.pkl"))


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ("hero_embeddings", ["hero"]),
        ("player_vectors", ["player_id"]),
        ("adsyn_edges", ["source", "target"]),
        ("adsyn_capabilities", ["agent", "capability"]),
        ("synergy_edges", ["source", "target", "weight"]),
        ("predictions", ["match_id", "side", "model", "win_probability", "won"]),
        ("batches", ["batch_id", "source_path", "ingested_at"]),
    ],
)
def test_export_prints_each_table(demo, invoke, table, columns):
    frame = pl.read_csv(io.StringIO(invoke(demo[0], "export", table)[1]))
    assert frame.columns[: len(columns)] == columns
    assert len(frame)


def test_a_real_log_replaces_the_demo_and_is_never_mixed_with_it(demo, invoke, tmp_path):
    client = copy_client(demo[0], tmp_path / "data")
    client.ingest_logs(select_days(0).with_columns(pl.col("player_id", "match_id") + "-real"))
    status = client.get_status()
    assert (status.match_count, status.champion) == (20, None)
    exit_code, _, error = invoke(client, "demo")
    assert (exit_code, "--game demo" in error) == (1, True)


def test_exported_appearances_load_back_exactly(invoke, tmp_path):
    first, second = Client(tmp_path / "first"), Client(tmp_path / "second")
    first.ingest_logs(select_days(0).with_columns(player_name=pl.lit("=1+1")))
    (tmp_path / "log.csv").write_text(invoke(first, "export", "appearances")[1])
    exit_code, output, error = invoke(second, "ingest", tmp_path / "log.csv")
    assert (exit_code, output, "20 added" in error) == (0, "", True)
    assert second.read_table("appearances").equals(first.read_table("appearances"))


def test_a_dry_run_creates_nothing(invoke, tmp_path):
    LOG.with_columns(comment=pl.lit("text")).write_csv(tmp_path / "log.csv")
    _, _, error = invoke(Client(tmp_path / "data"), "ingest", tmp_path / "log.csv", "--dry-run")
    assert "1200 added" in error
    assert "Ignored columns: comment" in error
    assert not (tmp_path / "data").exists()


def test_deletion_needs_confirmation(trained, invoke, monkeypatch):
    arguments = ("delete-matches", "--from", "2026-01-01", "--to", "2026-01-02")
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    exit_code, _, error = invoke(trained, *arguments)
    assert (exit_code, "remove 40 matches" in error, trained.get_status().match_count) == (
        1,
        True,
        600,
    )
    assert invoke(trained, *arguments, "--yes")[0] == 0
    assert trained.get_status().match_count == 560
    assert (
        invoke(trained, "delete-batch", trained.read_table("batches")["batch_id"][0], "-y")[0] == 0
    )
    assert trained.get_status().match_count == 0


def test_status_names_the_failed_step_and_the_command_to_retry(trained, invoke, tmp_path):
    assert invoke(trained, "status")[0] == 0
    select_days(30).drop("player_id").write_csv(tmp_path / "log.csv")
    assert invoke(trained, "run", tmp_path / "log.csv")[0] == 1
    exit_code, output, _ = invoke(trained, "status")
    assert exit_code == 1
    for expected in ("check schema", "/runs/", "optmatch run", "2026-01-31", "default/1"):
        assert expected in output


def test_backtest_is_tracked_outside_the_loops_experiment(trained, invoke):
    exit_code, output, _ = invoke(trained, "backtest")
    assert (exit_code, "walk-forward" in output, "calibration_error" in output) == (0, True, True)
    assert len(list_parent_runs(trained)) == 1
    tracking = trained.game.tracking.client
    experiment = tracking.get_experiment_by_name("default+analysis")
    (run,) = tracking.search_runs([experiment.experiment_id], "tags.kind = 'backtest'")
    assert run.data.metrics["holdout/log_loss/elo"] < run.data.metrics["holdout/log_loss/side-only"]


@pytest.mark.parametrize(
    ("config", "arguments", "message"),
    [
        ("", ["ingest", "missing.csv"], "missing.csv"),
        ("", ["ingest"], "set `source`"),
        ("", ["predict", "fixtures.csv"], "no trained model"),
        ("", ["export", "players"], "unknown table 'players'"),
        ("", ["export", "stints", "--from", "01/02/2026"], "YYYY-MM-DD"),
        ("", ["status", "--game", "../other"], "game must be"),
        ("", ["delete-matches"], "either match ids"),
        ("[model]\nsede = 1", ["status"], "model.sede: unknown key"),
        ('[training]\nmodels = ["glicko"]', ["run"], "unknown model 'glicko'"),
        ("time_zone = ", ["status"], "cannot read the configuration"),
    ],
)
def test_a_failure_prints_its_cause_and_no_traceback(invoke, tmp_path, config, arguments, message):
    exit_code, output, error = invoke(create_client(tmp_path, config), *arguments)
    assert (exit_code, output) == (1, "")
    assert message in error
    assert "Traceback" not in error


def test_help_imports_no_heavy_library():
    script = "import sys, optmatch.cli.main as m; m.run_command(['--help']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"polars", "numpy", "dagster", "mlflow", "pydantic"} & set(modules)


def test_ingesting_a_parent_directory_skips_the_data_directory(tmp_path):
    select_days(0).write_csv(tmp_path / "log.csv")
    client = Client(tmp_path / "optmatch-data")
    for _ in range(2):
        client.ingest_logs(tmp_path)
    assert len(client.read_table("batches")) == 1


@pytest.mark.parametrize("paper", ["optmatch", "adsyn"])
def test_a_quick_reproduction_writes_and_tracks_its_tables(trained, invoke, tmp_path, paper):
    exit_code, output, _ = invoke(trained, "reproduce", paper, "--quick", "--output", tmp_path)
    assert (exit_code, "simulated" in output) == (0, True)
    assert {"published", "paper", "default"} <= set(pl.read_csv(tmp_path / "table_2.csv").columns)
    tracking = trained.game.tracking.client
    experiment = tracking.get_experiment_by_name("default+analysis")
    (run,) = tracking.search_runs([experiment.experiment_id], f"tags.kind = 'reproduce {paper}'")
    assert "table_2/default" in run.data.metrics
