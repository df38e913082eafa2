"""Error text that is safe to print, store and send."""

import re

from optmatch_warehouse.errors import OptMatchError


def redact_credentials(text: str) -> str:
    """Remove the user and password from every URI in `text`."""
    return re.sub(r"://[^/\s]+@", "://***@", text)


def redact_error(error: BaseException | None) -> None:
    """Remove credentials from `error` and its causes in place, before a traceback is stored."""
    while error is not None:
        error.args = tuple(
            redact_credentials(arg) if type(arg) is str else arg for arg in error.args
        )
        error = error.__cause__ or error.__context__


def describe_error(error: BaseException) -> str:
    """Return the cause of a failure, without a traceback or credentials."""
    message = str(error) if isinstance(error, OptMatchError) else f"{type(error).__name__}: {error}"
    return redact_credentials(message)
