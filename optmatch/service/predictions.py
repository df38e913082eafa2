"""The request and response of `POST /v1/predict`."""

from collections.abc import Callable

import polars as pl
from pydantic import ConfigDict, Field, FiniteFloat, ValidationError

from optmatch_ml.champion import Champion
from optmatch_ml.planner.messages import Identifier
from optmatch_warehouse.errors import OptMatchError, describe_validation_error
from optmatch_warehouse.schemas import StrictModel

MAX_APPEARANCE_COUNT = 50_000

type FixtureReader = Callable[[pl.DataFrame], pl.DataFrame]
"""Applies a game's time zone and aliases to rows in the match-log layout."""


class Appearance(StrictModel):
    """One row of a match log. Of any further keys, the `prematch_*` numbers are used."""

    model_config = ConfigDict(extra="allow")

    match_id: Identifier
    side: Identifier
    player_id: str | None = None
    hero: str | None = None
    start_time: str | int | None = None
    role: str | None = None
    party_id: str | None = None
    mode: str | None = None
    map: str | None = None
    patch: str | None = None
    season: str | None = None
    region: str | None = None


class PredictRequest(StrictModel):
    """Matches to predict, with one row per player per match."""

    appearances: list[Appearance] = Field(
        min_length=1, max_length=MAX_APPEARANCE_COUNT, fail_fast=True
    )
    model: str | None = Field(None, description="A model other than the champion.")


class SidePrediction(StrictModel):
    """The prediction for one side of one match."""

    model_config = ConfigDict(extra="allow")

    match_id: str
    side: str
    win_probability: FiniteFloat
    expected_margin: float | None


class PredictResponse(StrictModel):
    """Two predictions per match, in the order of the request."""

    model_version: str
    predictions: list[SidePrediction]


def predict_request(
    champion: Champion, read_fixtures: FixtureReader, body: bytes
) -> PredictResponse:
    """Return the predictions for a JSON `PredictRequest`. Raises `OptMatchError`."""
    try:
        request = PredictRequest.model_validate_json(body)
    except ValidationError as error:
        raise OptMatchError(f"invalid request: {describe_validation_error(error)}") from error
    prematch_names = champion.models.vocabulary.layout.prematch_names
    fixtures = read_fixtures(_build_frame(request.appearances, prematch_names))
    rows = champion.predict_matches(fixtures, request.model).to_dicts()
    return PredictResponse.model_validate({"model_version": champion.version, "predictions": rows})


def _build_frame(appearances: list[Appearance], prematch_names: tuple[str, ...]) -> pl.DataFrame:
    """Return the rows as text, which the match-log reader parses as it does a CSV file."""
    columns = {
        name: [getattr(row, name, None) for row in appearances]
        for name in (*Appearance.model_fields, *prematch_names)
    }
    return pl.DataFrame(
        pl.Series(name, [None if value is None else str(value) for value in values], pl.String)
        for name, values in columns.items()
        if any(value is not None for value in values)
    )
