"""Options of the `[queue]` table."""

from typing import Annotated, Literal

from pydantic import Field

from optmatch_warehouse.schemas import StrictModel

MAX_TEAM_SIZE = 64
MAX_ROLE_COUNT = 8

type NonNegative = Annotated[float, Field(ge=0, le=1e12, allow_inf_nan=False)]
type Quota = Annotated[int, Field(ge=0, le=MAX_TEAM_SIZE)]


class QueueRules(StrictModel):
    """The options that a queue may also set for itself, overriding the `[queue]` table."""

    strategy: Literal["search", "paper"] = Field(
        "search", description="`paper` is the method of section 4.5 of the OptMatch paper."
    )
    max_wait_seconds: NonNegative = Field(
        600, description="A ticket that has waited this long accepts any feasible match."
    )
    min_utility: float = Field(
        0.5,
        allow_inf_nan=False,
        description="The minimum for new tickets. It falls by 0.5 over `max_wait_seconds`.",
    )
    spread_weight: NonNegative = Field(
        0.3, description="The penalty for a skill range as wide as that of a random match."
    )
    uncertainty_weight: NonNegative = Field(
        0.1, description="The penalty for a match whose players' skills are entirely unknown."
    )
    party_weight: NonNegative = Field(
        0.2, description="The penalty for a full party against solo players."
    )
    wait_weight: NonNegative = Field(
        0.5, description="The utility given up to include a ticket near `max_wait_seconds`."
    )
    new_player_match_count: int = Field(
        5, ge=0, description="Players with fewer matches are divided evenly between the teams."
    )
    role_quotas: dict[str, Quota] = Field(
        default_factory=dict,
        max_length=MAX_ROLE_COUNT,
        description="Slots per team for each role. Any player may fill the remaining slots.",
    )
    max_latency_ms: NonNegative = Field(
        150, description="A ticket plays only in a region with at most this latency."
    )
    latency_relaxation_ms: NonNegative = Field(
        0, description="The amount by which `max_latency_ms` rises over `max_wait_seconds`."
    )
    timeout_seconds: NonNegative | None = Field(
        None, description="The time after which the search returns its best plan so far."
    )


class QueueSettings(QueueRules):
    """Options of the `[queue]` table."""

    candidates_per_match: int = Field(
        14, ge=1, le=1000, description="The search budget: candidates that the champion scores."
    )
    max_player_count: int = Field(20_000, ge=2, description="A larger queue is refused.")
