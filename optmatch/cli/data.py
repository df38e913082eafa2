"""The commands that load, export and delete data."""

from typing import TYPE_CHECKING, Annotated

import typer

from optmatch.cli import options
from optmatch.cli.options import DEFAULT_GAME, create_client, format_command
from optmatch.cli.output import print_message

if TYPE_CHECKING:
    from optmatch_warehouse.storage.summaries import DeletionSummary

LISTED_MATCH_COUNT = 10

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]


def initialize_game(
    sample: Annotated[str | None, typer.Argument(help="A file to propose a mapping for.")] = None,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Write a commented configuration file for the game."""
    from optmatch.client import Client

    client = Client(data_dir, game, config)
    print(client.write_configuration(sample))
    preview = format_command(client, "ingest", sample or "PATH", "--dry-run")
    print_message(f"Review that file, then preview the result: {preview}")


def ingest_logs(
    paths: options.Paths = None,
    overwrite: options.Overwrite = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, but change nothing.")] = False,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Load match logs into the warehouse."""
    create_client(data_dir, game, config).ingest_logs(paths, overwrite=overwrite, dry_run=dry_run)
    if dry_run:
        print_message("This was a dry run: nothing was changed.")


def export_table(
    table: Annotated[
        str,
        typer.Argument(
            help="appearances, stints, batches, rejected_records, synergy_edges, "
            "suppression_edges, predictions, hero_embeddings, player_vectors, adsyn_edges "
            "or adsyn_capabilities."
        ),
    ],
    output: options.OutputPath = None,
    season: options.Season = None,
    from_date: options.FromDate = None,
    to_date: options.ToDate = None,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Print a table as CSV, or write it to a file."""
    from optmatch_warehouse.writers import write_table

    client = create_client(data_dir, game, config)
    write_table(
        client.read_table(table, season=season, from_date=from_date, to_date=to_date), output
    )


def delete_batch(
    batch_id: Annotated[str, typer.Argument(help="From `export batches`; a prefix suffices.")],
    yes: Yes = False,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Delete a batch, and restore the matches that it had replaced."""
    client = create_client(data_dir, game, config)
    _confirm_deletion(client.delete_batch(batch_id, dry_run=True), yes)
    client.delete_batch(batch_id)
    print_message(f"Deleted. To update the models: {format_command(client, 'run')}")


def delete_matches(
    match_ids: Annotated[
        list[str] | None, typer.Argument(help="Ids, unless a range is given.")
    ] = None,
    season: options.Season = None,
    from_date: options.FromDate = None,
    to_date: options.ToDate = None,
    yes: Yes = False,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Delete matches by id or by date range."""
    client = create_client(data_dir, game, config)
    preview = client.delete_matches(
        match_ids or (), season=season, from_date=from_date, to_date=to_date, dry_run=True
    )
    if preview.removed.is_empty():
        print_message("No stored match is selected, so nothing was deleted.")
        return
    _confirm_deletion(preview, yes)
    # By id, so that a match that arrived during the prompt is not deleted unseen.
    client.delete_matches(preview.removed["match_id"].to_list())
    print_message(f"Deleted. To update the models: {format_command(client, 'run')}")


def _confirm_deletion(preview: DeletionSummary, is_confirmed: bool) -> None:
    if preview.batch_id:
        print_message(f"Batch {preview.batch_id}, from {preview.source_path}")
    for action, matches in (("remove", preview.removed), ("restore", preview.restored)):
        if len(matches):
            dates, listed = matches["start_time"].dt.date(), matches.head(LISTED_MATCH_COUNT)
            print_message(
                f"This will {action} {len(matches)} matches, "
                f"from {dates.min()!s} to {dates.max()!s}: "
                + ", ".join(listed["match_id"])
                + (", ..." if len(matches) > len(listed) else "")
            )
    if not is_confirmed:
        typer.confirm("Delete? (--yes skips this question)", abort=True, err=True)
