"""The commands for analysts: the report and the queries."""

import csv
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from optmatch.cli import options
from optmatch.cli.options import DEFAULT_GAME, create_client
from optmatch.cli.output import print_message, print_table

if TYPE_CHECKING:
    import polars as pl

DEFAULT_LEADERBOARD_COUNT = 25
PERCENT_FORMATS = {"win_probability": "{:.1%}", "contribution": "{:+.1%}", "gain": "{:+.1%}"}


class OutputFormat(StrEnum):
    """How a query prints its result."""

    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def _declare_names(description: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="NAME,...", help=description)
    return option


Format = Annotated[OutputFormat, typer.Option("--format", help="csv and json are for programs.")]
Count = Annotated[int, typer.Option("--top", min=1, help="The number of rows.")]
Team = Annotated[list[str] | None, _declare_names("The team's players.")]
Opponent = Annotated[list[str] | None, _declare_names("The opponent's players.")]
Heroes = Annotated[list[str] | None, _declare_names("The team's picks, in the order of --team.")]
OpponentHeroes = Annotated[list[str] | None, _declare_names("The opponent's picks.")]
Side = Annotated[str | None, typer.Option(help="The team's side, such as home. Default: neutral.")]
Mode = Annotated[str | None, typer.Option(help="The game mode.")]
MapName = Annotated[str | None, typer.Option("--map", help="The map.")]


def write_report(
    output: Annotated[Path, typer.Option(help="The HTML file.")] = Path("report.html"),
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Write the latest iteration's report, one self-contained HTML file."""
    print_message(f"Wrote {create_client(data_dir, game, config).write_report(output)}")


def show_leaderboard(
    player: Annotated[str | None, typer.Option(help="Show this player's history instead.")] = None,
    top: Annotated[
        int | None,
        typer.Option(min=1, help="The number of rows. Default: 25 in a table, else all."),
    ] = None,
    min_matches: Annotated[int, typer.Option(help="Leave out players with fewer matches.")] = 0,
    output_format: Format = OutputFormat.TABLE,
    output: options.OutputPath = None,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Rank the players by skill less two standard deviations, or show one player's history."""
    client = create_client(data_dir, game, config)
    if player is not None:
        emit_result(client.get_player_history(player), output_format, output)
        return
    if top is None and output_format == OutputFormat.TABLE and output is None:
        top = DEFAULT_LEADERBOARD_COUNT
    emit_result(client.get_leaderboard(top, min_matches), output_format, output)


def explain_prediction(
    file: Annotated[str | None, typer.Argument(help="A match log, as for predict.")] = None,
    team: Team = None,
    opponent: Opponent = None,
    heroes: Heroes = None,
    opponent_heroes: OpponentHeroes = None,
    side: Side = None,
    mode: Mode = None,
    map_name: MapName = None,
    output_format: Format = OutputFormat.TABLE,
    output: options.OutputPath = None,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Show what skill, heroes, synergy, counters and side contribute to a prediction."""
    if (file is not None) == any([team, opponent, heroes, opponent_heroes, side, mode, map_name]):
        raise typer.BadParameter("give either FILE, or --team and --opponent")
    client = create_client(data_dir, game, config)
    if file is not None:
        factors = client.explain_matches(file)
    else:
        factors = client.explain_matchup(
            split_names(team),
            split_names(opponent),
            heroes=split_names(heroes),
            opponent_heroes=split_names(opponent_heroes),
            side=side,
            mode=mode,
            map_name=map_name,
        )
    if output or output_format != OutputFormat.TABLE:
        emit_result(factors, output_format, output)
        return
    for (match_id, label), rows in factors.group_by("match_id", "side", maintain_order=True):
        subject = f"Match {match_id}: {label}" if file else "The team"
        title = f"\n{subject} wins with a probability of {rows['win_probability'][0]:.1%}"
        emit_result(rows.select("factor", "logit", "contribution"), output_format, None, title)


def recommend_lineup(
    roster: Annotated[list[str], _declare_names("The players to choose from.")],
    opponent: Annotated[list[str], _declare_names("The opponent's line-up.")],
    size: Annotated[int | None, typer.Option(help="Default: the opponent's size.")] = None,
    require: Annotated[list[str] | None, _declare_names("Players who must play.")] = None,
    side: Side = None,
    mode: Mode = None,
    map_name: MapName = None,
    top: Count = 5,
    output_format: Format = OutputFormat.TABLE,
    output: options.OutputPath = None,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Find the best line-ups of a roster against an opponent."""
    lineups = create_client(data_dir, game, config).recommend_lineup(
        split_names(roster),
        split_names(opponent),
        size,
        required=split_names(require),
        count=top,
        side=side,
        mode=mode,
        map_name=map_name,
    )
    is_table_output = output is None and output_format == OutputFormat.TABLE
    emit_result(lineups.drop("lineup") if is_table_output else lineups, output_format, output)


def recommend_pick(
    heroes: Heroes = None,
    opponent_heroes: OpponentHeroes = None,
    banned: Annotated[list[str] | None, _declare_names("Heroes that are already banned.")] = None,
    ban: Annotated[bool, typer.Option("--ban", help="Recommend a ban, not a pick.")] = False,
    team: Team = None,
    opponent: Opponent = None,
    role: Annotated[str | None, typer.Option(help="Only heroes that play this role.")] = None,
    size: Annotated[int | None, typer.Option(help="Default: the game's usual side size.")] = None,
    side: Side = None,
    mode: Mode = None,
    map_name: MapName = None,
    top: Count = 10,
    output_format: Format = OutputFormat.TABLE,
    output: options.OutputPath = None,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Find the best next pick or ban in a draft."""
    picks = create_client(data_dir, game, config).recommend_pick(
        split_names(heroes),
        split_names(opponent_heroes),
        banned=split_names(banned),
        ban=ban,
        team=split_names(team),
        opponent=split_names(opponent),
        role=role,
        size=size,
        count=top,
        side=side,
        mode=mode,
        map_name=map_name,
    )
    title = f"The team's win probability if {'the opponent' if ban else 'it'} picks"
    emit_result(picks, output_format, output, title)


def find_similar(
    name: Annotated[str, typer.Argument(help="A hero or a player.")],
    kind: Annotated[
        Literal["hero", "player"] | None, typer.Option(help="For a name that is both.")
    ] = None,
    space: Annotated[
        Literal["synergy", "suppression"] | None, typer.Option(help="Default: both.")
    ] = None,
    top: Count = 10,
    output_format: Format = OutputFormat.TABLE,
    output: options.OutputPath = None,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Find the nearest heroes or players in the embedding spaces."""
    client = create_client(data_dir, game, config)
    emit_result(client.find_similar(name, kind=kind, space=space, count=top), output_format, output)


def split_names(values: list[str] | None) -> list[str]:
    """Return the names in repeated, comma-separated options. Quotes protect a comma, as in CSV."""
    rows = csv.reader(values or [], skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def emit_result(
    frame: pl.DataFrame, output_format: OutputFormat, output: Path | None, title: str | None = None
) -> None:
    """Write `frame` for a program, or print its non-empty columns for people."""
    import polars as pl

    from optmatch_warehouse.writers import write_table

    if output or output_format != OutputFormat.TABLE:
        write_table(frame, output, None if output_format == OutputFormat.TABLE else output_format)
        return
    columns = [
        column.map_elements(PERCENT_FORMATS[column.name].format, pl.String).str.pad_start(6)
        if column.name in PERCENT_FORMATS
        else column
        for column in frame
        if frame.is_empty() or column.count()
    ]
    print_table(pl.DataFrame(columns), title, precision=3)
