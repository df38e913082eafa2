"""The state of a game's last pipeline run, and the notification of its failure."""

import logging
import os
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from optmatch_assets.game import Game
from optmatch_warehouse.schemas import StrictModel

DEFAULT_DAGSTER_URL = "http://127.0.0.1:3000"
WEBHOOK_TIMEOUT_SECONDS = 10
INGEST_STEP = "batches"

logger = logging.getLogger(__name__)


class RunStatus(StrictModel):
    """The step that the last run reached, and its outcome."""

    state: Literal["running", "succeeded", "failed"]
    step: str
    dagster_run_id: str
    dagster_url: str = Field(default_factory=lambda data: build_dagster_url(data["dagster_run_id"]))
    mlflow_url: str | None = None
    message: str | None = None
    model_version: int | None = None  # the version that the run registered
    updated_at: datetime = Field(default_factory=lambda: datetime.now(UTC))


def build_dagster_url(run_id: str) -> str:
    """Return the address of a Dagster run's page."""
    return (
        f"{os.environ.get('OPTMATCH_DAGSTER_URL', DEFAULT_DAGSTER_URL).rstrip('/')}/runs/{run_id}"
    )


def record_status(game: Game, status: RunStatus) -> None:
    """Store `status`. A later ingest does not hide the failure of another step."""
    previous = game.read_state(RunStatus)
    is_unresolved = previous and previous.state == "failed" and previous.step != INGEST_STEP
    if not (is_unresolved and status.step == INGEST_STEP and status.state != "failed"):
        game.write_state(status)


def notify_failure(game: Game, status: RunStatus) -> None:
    """Post the failure as JSON to the webhook, if one is configured."""
    configured = game.config.schedule.webhook_url
    url = configured.get_secret_value() if configured else os.environ.get("OPTMATCH_WEBHOOK_URL")
    if not url:
        return
    import httpx

    payload = status.model_dump(mode="json") | {
        "game": game.name,
        "text": f"OptMatch: the step {status.step} of the game {game.name} failed.",
    }
    try:
        httpx.post(url, json=payload, timeout=WEBHOOK_TIMEOUT_SECONDS).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:  # its message would show the secret URL
        logger.warning("The failure webhook could not be called: %s", type(error).__name__)
