"""The exception type for failures that a user can correct."""


class OptMatchError(Exception):
    """A failure whose message names its cause, so that it is shown without a traceback."""
