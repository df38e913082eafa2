"""Runs Dagster's and MLflow's web pages together, on loopback."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

from optmatch_assets.game import Game
from optmatch_pipelines.instance import prepare_dagster_home
from optmatch_warehouse.errors import OptMatchError

HOST = "127.0.0.1"
POLL_SECONDS = 0.3
SHUTDOWN_TIMEOUT_SECONDS = 20

logger = logging.getLogger(__name__)


def serve_pages(game: Game, dagster_port: int, mlflow_port: int) -> None:
    """Serve until SIGINT or SIGTERM. Dagster's daemon runs too, so schedules and sensors do."""
    if game.config_path not in (None, game.default_config_path):
        raise OptMatchError(
            f"schedules read {game.default_config_path}; move the --config file there"
        )
    ports = {"Dagster": dagster_port} | ({} if game.tracking.is_server else {"MLflow": mlflow_port})
    for name, port in ports.items():
        if _is_listening(port):
            raise OptMatchError(f"port {port} is in use; select another with --{name.lower()}-port")
    game.tracking.client.search_experiments(max_results=1)  # creates the store, once, under a lock
    environment = os.environ | {
        "OPTMATCH_DATA_DIR": str(game.data_directory),
        "OPTMATCH_DAGSTER_URL": f"http://{HOST}:{dagster_port}",
        "DAGSTER_HOME": str(prepare_dagster_home(game.data_directory)),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        # Variables and not arguments, because the URI may hold a password.
        "MLFLOW_BACKEND_STORE_URI": game.tracking.uri,
        "MLFLOW_DEFAULT_ARTIFACT_ROOT": game.tracking.artifact_root,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    if "MLflow" in ports:
        environment["OPTMATCH_MLFLOW_URL"] = f"http://{HOST}:{mlflow_port}"
    arguments = {
        "Dagster": ["dagster", "dev", "--module-name", "optmatch_pipelines.code_location"],
        "MLflow": ["mlflow", "server", "--workers", "1", "--no-serve-artifacts"],
    }
    # Also resets SIGINT for the children, which inherit "ignore" from a background shell.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.default_int_handler)
    log_path = game.data_directory / "ui.log"
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        log_file = stack.enter_context(log_path.open("wb"))
        processes = {}
        for name, port in ports.items():
            processes[name] = subprocess.Popen(
                [sys.executable, "-m", *arguments[name], "--host", HOST, "--port", str(port)],
                cwd=game.data_directory,
                env=environment,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
            )
            stack.callback(_stop_process_group, processes[name])
        logger.info("Starting; the log is %s. Ctrl-C stops everything.", log_path)
        while all(process.poll() is None for process in processes.values()):
            for name in [name for name, port in ports.items() if _is_listening(port)]:
                logger.info("%s: http://%s:%d", name, HOST, ports.pop(name))
            time.sleep(POLL_SECONDS)
        raise OptMatchError(f"a web server exited; see {log_path}")


def _is_listening(port: int) -> bool:
    with socket.socket() as connection:
        return connection.connect_ex((HOST, port)) == 0


def _stop_process_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, subprocess.TimeoutExpired, KeyboardInterrupt):
        os.killpg(process.pid, signal.SIGINT)
        process.wait(SHUTDOWN_TIMEOUT_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
