"""The keys of a game's configuration file that control how its logs are read."""

import hashlib
import re
from datetime import date
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    field_validator,
    model_validator,
)

from optmatch_warehouse.schemas import APPEARANCE_SCHEMA, StrictModel


def _check_time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        message = f"time_zone must be an IANA name such as Europe/Berlin, got {name!r}"
        raise ValueError(message) from None
    return name


def _format_scalar(value: object) -> object:
    """Convert a TOML number or boolean to the text that it is compared with."""
    return str(value).lower() if isinstance(value, bool | int | float) else value


type TimeZone = Annotated[str, AfterValidator(_check_time_zone)]
type Text = Annotated[str, BeforeValidator(_format_scalar)]


class Season(StrictModel):
    """An inclusive date range, in the game's time zone."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    first_date: date = Field(alias="from")
    last_date: date = Field(alias="to")

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.first_date > self.last_date:
            raise ValueError(f"from ({self.first_date}) must not be after to ({self.last_date})")
        return self


class Aliases(StrictModel):
    """Canonical ids, each with the other spellings that are merged into it."""

    players: dict[str, list[Text]] = Field(default_factory=dict)
    heroes: dict[str, list[Text]] = Field(default_factory=dict)
    teams: dict[str, list[Text]] = Field(default_factory=dict)

    @field_validator("players", "heroes", "teams")
    @classmethod
    def _check_unique(cls, aliases: dict[str, list[str]]) -> dict[str, list[str]]:
        owners = {name: name for name in aliases}
        for name, spellings in aliases.items():
            for spelling in spellings:
                if owners.setdefault(spelling, name) != name:
                    raise ValueError(
                        f"{spelling!r} is listed under both {owners[spelling]!r} and {name!r}"
                    )
        return aliases


class Limits(StrictModel):
    """Upper bounds on one batch and one match."""

    max_file_bytes: PositiveInt = 4 * 2**30
    max_expanded_bytes: PositiveInt = 8 * 2**30
    max_expansion_ratio: PositiveInt = 200
    max_nesting_depth: PositiveInt = 4
    max_side_size: PositiveInt = 128


class ColumnRule(StrictModel):
    """How one match-log column is computed. The steps apply in the order of the fields."""

    column: str | None = None
    columns: list[str] = Field(default_factory=list)
    constant: Text | None = None
    separator: str = "-"
    split: str | None = Field(default=None, min_length=1)
    """The characters that separate the players of a list."""
    pattern: str | None = None
    equals: Text | None = None
    equals_column: str | None = None
    values: dict[str, Text] = Field(default_factory=dict)
    negate: bool = False
    sum_over_side: bool = False
    time_zone: TimeZone | None = None
    reject_empty: bool = False
    optional: bool = False

    @model_validator(mode="before")
    @classmethod
    def _expand_column_name(cls, value: object) -> object:
        return {"column": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        if [self.column is not None, bool(self.columns), self.constant is not None].count(
            True
        ) != 1:
            raise ValueError("exactly one of column, columns and constant must be set")
        return self

    @field_validator("pattern")
    @classmethod
    def _check_pattern(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and re.compile(pattern).groups != 1:
                raise ValueError(f"pattern must have one capture group, got {pattern!r}")
        except re.PatternError as error:
            raise ValueError(f"pattern {pattern!r} is invalid: {error}") from None
        return pattern


type ColumnRules = dict[str, ColumnRule | Annotated[list[ColumnRule], Field(min_length=1)]]
"""Rules by match-log column. A list holds one rule per player."""


class RowFilter(StrictModel):
    """A condition on one source column. Rows that fail it are not loaded."""

    column: str
    include: list[Text] | None = None
    exclude: list[Text] = Field(default_factory=list)
    minimum: float | None = None
    maximum: float | None = None


class Join(StrictModel):
    """A second table, in the same directory or archive, that supplies further columns."""

    files: str
    on: list[str] = Field(min_length=1)
    right_on: list[str] | None = None

    @model_validator(mode="after")
    def _check_key_count(self) -> Self:
        if self.right_on is not None and len(self.right_on) != len(self.on):
            raise ValueError(f"right_on must list {len(self.on)} columns, got {self.right_on}")
        return self


class Mapping(StrictModel):
    """How a table in another layout becomes a match log."""

    files: str = "*"
    join: Join | None = None
    explode: str | None = None
    filters: list[RowFilter] = Field(default_factory=list)
    columns: ColumnRules = Field(default_factory=dict)
    sides: dict[str, ColumnRules] = Field(default_factory=dict)
    ignore: list[str] = Field(default_factory=list)
    keep_other_columns: bool = True

    @model_validator(mode="after")
    def _check_targets(self) -> Self:
        if len(self.sides) not in (0, 2):
            raise ValueError(f"sides must have two entries, got {list(self.sides)}")
        for rules in (self.columns, *self.sides.values()):
            for name in rules:
                if not re.fullmatch(r"[^\W_]+(_[^\W_]+)*", name) or name != name.lower():
                    raise ValueError(
                        f"{name!r} must be one of {', '.join(APPEARANCE_SCHEMA)}, "
                        "or a statistic's name in snake_case"
                    )
        return self


class LogSettings(StrictModel):
    """The top-level keys of a game's configuration that the readers and the warehouse use."""

    time_zone: TimeZone = "UTC"
    source: str | None = None
    encoding: str = "utf-8"
    date_format: str | None = None
    decimal_separator: Literal[".", ","] | None = None
    seasons: dict[str, Season] = Field(default_factory=dict)
    aliases: Aliases = Aliases()
    mapping: Mapping | None = None
    limits: Limits = Limits()

    def compute_parsing_hash(self) -> str:
        """Return a hash of the options that determine how a file is parsed."""
        options = self.model_dump_json(include=LogSettings.model_fields.keys() - {"source"})
        return hashlib.sha256(options.encode()).hexdigest()

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            message = f"encoding must name a text codec such as cp1252, got {encoding!r}"
            raise ValueError(message) from None
        return encoding
