"""The public formats of a queue and its plan."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from optmatch_ml.planner.settings import MAX_TEAM_SIZE, NonNegative, QueueRules
from optmatch_warehouse.errors import OptMatchError, describe_validation_error
from optmatch_warehouse.schemas import StrictModel

MAX_REGION_COUNT = 64
MAX_BLOCK_COUNT = 1_000

type Identifier = Annotated[str, Field(min_length=1, max_length=256)]
type ReasonCode = Literal[
    "party_too_large", "latency", "roles", "low_utility", "too_few_players", "party_sizes", "no_fit"
]


class Ticket(StrictModel):
    """A party, which plays on one team."""

    ticket_id: Identifier
    player_ids: list[Identifier] = Field(min_length=1, fail_fast=True)
    wait_seconds: NonNegative = 0
    heroes: dict[str, Identifier] | None = Field(
        None, description="The hero of each player who has picked one."
    )
    roles: dict[str, Annotated[list[Identifier], Field(min_length=1)]] | None = Field(
        None, description="The roles that each player accepts, by preference. The default is all."
    )
    latencies_ms: dict[str, NonNegative] | None = Field(
        None,
        max_length=MAX_REGION_COUNT,
        description="The latency to each reachable region. The default is any region.",
    )
    blocked_player_ids: list[Identifier] | None = Field(
        None,
        max_length=MAX_BLOCK_COUNT,
        description="Players who must not be in this ticket's match, on either team.",
    )


class Queue(QueueRules):
    """The waiting tickets of one mode. Any rule that it sets overrides the game's."""

    team_size: int = Field(ge=1, le=MAX_TEAM_SIZE, strict=True)
    tickets: list[Ticket] = Field(fail_fast=True)
    mode: Identifier | None = Field(None, description="Passed to the model, as in the match log.")
    map: Identifier | None = Field(None, description="Passed to the model, as in the match log.")


class PlannedMatch(StrictModel):
    """Two teams of player ids."""

    teams: list[list[str]]
    win_probability: float = Field(description="The first team's, with no side advantage.")
    utility: float
    ticket_ids: list[str]
    region: str | None = Field(description="The allowed region with the lowest maximum latency.")
    roles: dict[str, str] = Field(description="The role of each player who fills a quota.")


class UnmatchedTicket(StrictModel):
    """A ticket that stays in the queue."""

    ticket_id: str
    reason: str
    reason_code: ReasonCode


class Plan(StrictModel):
    """The matches to start now. Each ticket is in one match, or in `unmatched`."""

    model_version: str
    matches: list[PlannedMatch]
    unmatched: list[UnmatchedTicket]
    timed_out: bool = Field(description="Whether a timeout stopped the search early.")


def parse_queue(queue: Queue | Mapping[str, Any] | bytes) -> Queue:
    """Validate a queue, given as JSON or as Python data. Raises `OptMatchError`."""
    try:
        if isinstance(queue, bytes):
            return Queue.model_validate_json(queue)
        return Queue.model_validate(queue)
    except ValidationError as error:
        raise OptMatchError(f"invalid queue: {describe_validation_error(error)}") from error
