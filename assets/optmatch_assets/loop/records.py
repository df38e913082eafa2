"""What the steps of an iteration tell each other, and what it tells the next iteration."""

from datetime import datetime
from typing import ClassVar, Self

from optmatch_ml.evaluation.history import HistoryMark
from optmatch_warehouse.file_io import read_file, write_file
from optmatch_warehouse.schemas import StrictModel

PROVISIONAL_MATCH_COUNT = 500


class Record(StrictModel):
    """A JSON file with a fixed name in a directory."""

    file_name: ClassVar[str]

    @classmethod
    def read(cls, uri: str) -> Self:
        """Read the record in the directory `uri`."""
        return cls.model_validate_json(read_file(f"{uri}/{cls.file_name}"))

    def write(self, uri: str) -> None:
        """Write the record in the directory `uri`."""
        write_file(f"{uri}/{self.file_name}", self.model_dump_json(indent=2).encode())


class Fit(StrictModel):
    """The origin of a model set's parameters."""

    iteration: int
    history: HistoryMark  # the matches that were stored at the time
    training: HistoryMark  # those that the parameters were fitted on
    settings_digest: str


class Checkpoint(Record):
    """Identifies a stored state other than a version's final one."""

    file_name = "checkpoint.json"
    fit: Fit
    history: HistoryMark


class FitReport(Record):
    """What fitting one component reported."""

    file_name = "fit.json"
    summary: dict[str, float | int | str]
    curves: dict[str, list[tuple[int, float | None]]]
    seconds: float


class IterationPlan(Record):
    """What an iteration will do."""

    file_name = "plan.json"
    iteration: int
    reason: str
    history: HistoryMark
    component_names: list[str]
    refit: Fit | None
    is_full_refresh: bool
    previous_version: int | None
    table_versions: dict[str, int]


class IterationRecord(Record):
    """The outcome of an iteration. It is stored with the model version that it registered."""

    file_name = "iteration.json"
    iteration: int
    created_at: datetime
    model_name: str
    decision: str
    history: HistoryMark  # the matches that the state has learned
    fit: Fit
    last_fit_attempt: Fit  # differs from `fit` after a rejected refit
    previous_version: int | None  # the champion when the iteration started
    table_versions: dict[str, int]
    new_match_count: int
    window_match_count: int
    metrics: dict[str, dict[str, float]]  # by model, over the evaluation window
    summaries: dict[str, dict[str, float | int | str]]  # by component, from `fit`

    @property
    def is_provisional(self) -> bool:
        """Whether the model has learned too few matches to be reliable."""
        return self.history.match_count < PROVISIONAL_MATCH_COUNT
