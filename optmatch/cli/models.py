"""The commands that use and measure the models."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from optmatch.cli import options
from optmatch.cli.options import DEFAULT_GAME, create_client
from optmatch.cli.output import format_interval, print_table


class Paper(StrEnum):
    """The papers that `reproduce` covers."""

    OPTMATCH = "optmatch"
    ADSYN = "adsyn"


def predict_matches(
    file: Annotated[str, typer.Argument(help="A match log; it needs no results.")],
    model: Annotated[str | None, typer.Option(help="A model other than the champion.")] = None,
    output: options.OutputPath = None,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Print a prediction for each side of each match, as CSV."""
    from optmatch_warehouse.writers import write_table

    write_table(create_client(data_dir, game, config).predict_matches(file, model), output)


def run_backtest(
    test_fraction: Annotated[float, typer.Option(help="The share of matches to score.")] = 0.2,
    output: options.OutputPath = None,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Score every model on the stored history, holdout and walk-forward."""
    import polars as pl

    from optmatch_warehouse.writers import write_table

    client = create_client(data_dir, game, config)
    scores = client.run_backtest(test_fraction)
    if output:
        write_table(scores, output)

    cells = scores.with_columns(
        interval=format_interval(["value", "lower", "upper"], 4),
        paired=format_interval(["difference", "difference_lower", "difference_upper"], 4),
    )
    paired_name = f"log_loss less {client.config.training.initial_champion}'s"
    for (protocol, subset), rows in cells.group_by("protocol", "subset", maintain_order=True):
        paired = rows.filter(metric="log_loss").select("model", pl.col("paired").alias(paired_name))
        table = rows.pivot("metric", index="model", values="interval").join(paired, on="model")
        title = f"\n{protocol}, {subset}: {rows['match_count'][0]:,} matches, with 95% intervals"
        print_table(table.sort(table.columns[1]), title)


def reproduce_paper(
    paper: Paper,
    paths: Annotated[list[str] | None, typer.Argument(help="One log or season each.")] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="A short run; on simulated data if there is no path.")
    ] = False,
    output: Annotated[Path | None, typer.Option(help="A directory for the tables as CSV.")] = None,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Print a paper's tables, with the published figures beside the measured ones."""
    from optmatch_warehouse.writers import write_table

    tables = create_client(data_dir, game, config).reproduce_paper(paper, paths or (), quick=quick)
    for name, table in tables.items():
        print_table(table, f"\n{name}", precision=3)
        if output:
            output.mkdir(parents=True, exist_ok=True)
            write_table(table, output / f"{name}.csv")
