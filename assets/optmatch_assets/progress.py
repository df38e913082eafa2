"""Progress of long operations: a log message, and a bar when stderr is a terminal."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)


@contextmanager
def track_progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Announce an operation, and yield a callback that takes its completed and total counts."""
    logger.info(description)
    if not (sys.stderr.isatty() and logger.isEnabledFor(logging.INFO)):
        yield lambda completed, total: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(description, total=None)
        yield lambda completed, total: progress.update(task, completed=completed, total=total)
