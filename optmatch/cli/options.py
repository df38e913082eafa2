"""The options that commands share."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from optmatch.client import Client

DEFAULT_GAME = "default"

# Plain assignments, because Typer does not resolve `type` statements.
DataDirectory = Annotated[
    Path | None,
    typer.Option(
        "--data-dir", help="Holds all state. Default: $OPTMATCH_DATA_DIR, else ./optmatch-data."
    ),
]
GameName = Annotated[str, typer.Option("--game", help="The game within the data directory.")]
ConfigPath = Annotated[
    Path | None, typer.Option("--config", help="Default: games/GAME.toml in the data directory.")
]
Paths = Annotated[
    list[str] | None,
    typer.Argument(help="Files, directories, archives or s3:// URIs. Default: the game's source."),
]
Season = Annotated[str | None, typer.Option("--season", help="Only this season.")]
FromDate = Annotated[str | None, typer.Option("--from", metavar="DATE", help="The first day.")]
ToDate = Annotated[str | None, typer.Option("--to", metavar="DATE", help="The last day.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace stored matches in every conflict.")
]
SkipChecks = Annotated[
    list[str] | None,
    typer.Option("--skip-check", metavar="NAME", help="Train although this check fails."),
]
OutputPath = Annotated[
    Path | None,
    typer.Option("--output", help="Write a .csv, .tsv, .parquet, .json, .jsonl or .xlsx file."),
]


def create_client(data_dir: Path | None, game: str, config: Path | None) -> Client:
    """Return the client of these options, after validating its configuration."""
    from optmatch.client import Client

    client = Client(data_dir, game, config)
    _ = client.config
    return client


def format_command(client: Client, *arguments: str) -> str:
    """Return a shell command that runs `arguments` on the client's game."""
    from optmatch_assets.game import resolve_data_directory

    game, words = client.game, ["optmatch", *arguments]
    if game.data_directory != resolve_data_directory(None):
        words += ["--data-dir", str(game.data_directory)]
    if game.name != DEFAULT_GAME:
        words += ["--game", game.name]
    if game.config_path:
        words += ["--config", str(game.config_path)]
    return shlex.join(words)
