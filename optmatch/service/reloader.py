"""The planner that serves requests, replaced in the background when the champion changes."""

import logging
import threading
from collections.abc import Callable

from optmatch_assets.error_messages import describe_error
from optmatch_ml.planner.planning import Planner

logger = logging.getLogger(__name__)


class PlannerReloader:
    """Holds the current planner. A request reads `planner` once, so it sees one champion."""

    def __init__(self, get_version: Callable[[], str], load_planner: Callable[[], Planner]) -> None:
        """Load the first champion. Unlike a later load, a failure here is raised."""
        self._get_version = get_version
        self._load_planner = load_planner
        self.planner = self._prepare_planner()
        self.last_error: str | None = None
        self.failure_count = 0

    def refresh_planner(self) -> None:
        """Switch to a new champion if there is one. On any failure, keep the current one."""
        try:
            if self._get_version() != self.planner.champion.version:
                self.planner = self._prepare_planner()
                logger.info("serving model version %s", self.planner.champion.version)
        except Exception as error:
            message = describe_error(error)
            if message != self.last_error:
                version = self.planner.champion.version
                logger.warning("reload failed, still serving %s: %s", version, message)
            self.last_error = message
            self.failure_count += 1
        else:
            self.last_error = None

    def poll_until_stopped(self, stop_event: threading.Event, interval_seconds: float) -> None:
        """Call `refresh_planner` every `interval_seconds` until `stop_event` is set."""
        while not stop_event.wait(interval_seconds):
            self.refresh_planner()

    def _prepare_planner(self) -> Planner:
        planner = self._load_planner()
        planner.warm_up()
        return planner
