"""The exception types for failures that a user can correct."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

MAX_REPORTED_ERROR_COUNT = 5


class OptMatchError(Exception):
    """A failure whose message names its cause, so that it is shown without a traceback."""


class StorageError(OptMatchError):
    """A failed read or write. The warehouse is intact, and the command can be repeated."""


@contextmanager
def translate_errors(uri: str, error_type: type[Exception] = Exception) -> Iterator[None]:
    """Convert `error_type` to StorageError. Each storage backend has its own exception types."""
    try:
        yield
    except OptMatchError:
        raise
    except error_type as error:
        if "No space left" in str(error) or "quota exceeded" in str(error):
            raise StorageError(
                f"cannot write {uri}: the disk is full (no space left on device). "
                "Stored data is intact; free some space and repeat the command"
            ) from error
        raise StorageError(f"cannot access {uri}: {error}") from error


def describe_validation_error(error: ValidationError) -> str:
    """Return the field and the cause of the first few problems."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'body'}: "
        + ("unknown key" if problem["type"] == "extra_forbidden" else problem["msg"])
        for problem in error.errors()[:MAX_REPORTED_ERROR_COUNT]
    )
