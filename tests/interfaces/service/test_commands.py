"""`optmatch plan` and `optmatch serve`, on a champion that the pipeline trained."""

import json
import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from optmatch.cli.main import run_command
from tests.games import LOG, TRAINED_DAY_COUNT, select_days

QUEUE = {
    "team_size": 3,
    "tickets": [
        {"ticket_id": f"t{index}", "player_ids": [player_id]}
        for index, player_id in enumerate(LOG["player_id"].unique().sort()[:20])
    ],
}


def build_arguments(client, *arguments):
    return [*map(str, arguments), "--data-dir", str(client.game.data_directory)]


def test_plan_prints_the_plan_of_the_python_api(trained_template, tmp_path, capfd):
    (tmp_path / "queue.json").write_text(json.dumps(QUEUE))

    exit_code = run_command(build_arguments(trained_template, "plan", tmp_path / "queue.json"))

    plan = json.loads(capfd.readouterr().out)
    assert exit_code == 0
    assert plan["matches"]
    assert plan == trained_template.plan_matches(QUEUE)


def test_plan_names_the_invalid_field(trained_template, tmp_path, capfd):
    (tmp_path / "queue.json").write_text(json.dumps(QUEUE | {"team_size": 0}))

    assert run_command(build_arguments(trained_template, "plan", tmp_path / "queue.json")) == 1
    assert "team_size" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["serve", "--host", "example"], "host must be an IP address"),
        (["serve", "--port", "0"], "has no trained model"),
        (["simulate", "--output", "plots.txt"], "--output must end in"),
    ],
)
def test_command_fails_before_it_starts_any_work(tmp_path, capfd, arguments, expected):
    assert run_command([*arguments, "--data-dir", str(tmp_path)]) == 1
    assert expected in capfd.readouterr().err


def test_serve_reports_a_port_in_use(trained_template, capfd):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]

        assert run_command(build_arguments(trained_template, "serve", "--port", port)) == 1

    assert f"cannot listen on 127.0.0.1 port {port}" in capfd.readouterr().err


def test_serve_follows_the_champion_and_finishes_a_request_on_sigterm(trained):
    arguments = build_arguments(trained, "serve", "--port", 0, "--reload-seconds", 0.1)
    command = [sys.executable, "-m", "optmatch", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline())[0]
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as service:
                assert service.post("/v1/plan", json=QUEUE).json() == trained.plan_matches(QUEUE)

                trained.run_pipeline(select_days(TRAINED_DAY_COUNT))
                assert "serving model version default/2" in process.stderr.readline()

                def send_body_across_sigterm():
                    yield b" "
                    while "optmatch_pending_requests 1.0" not in service.get("/metrics").text:
                        pass
                    process.send_signal(signal.SIGTERM)
                    yield json.dumps(QUEUE).encode()

                response = service.post("/v1/plan", content=send_body_across_sigterm())

            assert response.json() == trained.plan_matches(QUEUE)
            assert process.wait(60) == 0
        finally:
            process.kill()
