"""The CPU time and size of the report, and the CPU time of each query in a new process.

Usage: python -m benchmarks.analytics LOG... [--data-dir DIR]
"""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from optmatch import Client
from optmatch_assets.loop.work_directory import clear_work_directory, get_result_uri
from optmatch_assets.reporting.gathering import gather_content
from optmatch_ml.report.rendering import render_report

ROSTER_SIZE = 15
TEAM_SIZE = 5


def measure_report(client: Client) -> tuple[float, float]:
    """Build the champion's report again, and return the CPU seconds and the megabytes."""
    game, champion = client.game, client.game.registry.get_champion()
    shutil.copytree(game.registry.fetch_files(champion), get_result_uri(game), dirs_exist_ok=True)
    start_time = time.process_time()
    report = render_report(gather_content(game, game.registry.read_record(champion)))
    seconds = time.process_time() - start_time
    clear_work_directory(game)
    return seconds, len(report.html.encode()) / 1e6


def list_queries(client: Client) -> dict[str, list[str]]:
    """Return the arguments of each query that the game supports."""
    layout = client.load_champion().models.vocabulary.layout
    leaders = client.get_leaderboard(ROSTER_SIZE + TEAM_SIZE).to_series(1).to_list()
    opponent, roster = ["--opponent", ",".join(leaders[:TEAM_SIZE])], leaders[TEAM_SIZE:]
    kind = "player" if layout.has_players else "hero"
    queries = {
        "leaderboard": ["leaderboard"],
        "explain": ["explain", "--team", ",".join(roster[:TEAM_SIZE]), *opponent],
        "recommend-lineup": ["recommend-lineup", "--roster", ",".join(roster), *opponent],
        "find-similar": ["find-similar", leaders[0], "--kind", kind],
    }
    if layout.has_players:
        queries["leaderboard --player"] = ["leaderboard", "--player", leaders[0]]
    if layout.has_heroes:
        queries["recommend-pick"] = ["recommend-pick"]
    return queries


def measure_command(client: Client, arguments: list[str]) -> float:
    """Run one command in a new process, and return its CPU seconds."""
    location = ["--data-dir", str(client.game.data_directory), "--game", client.game.name]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "optmatch", *arguments, *location]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    """Train on each log, and print its measurements."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument("--data-dir", help="Keeps the trained models between runs.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for log in arguments.logs:
            client = Client(arguments.data_dir or directory, log.stem)
            client.run_pipeline(log)
            print(log.stem, "report: {:.1f} s, {:.2f} MB".format(*measure_report(client)))
            for name, query in list_queries(client).items():
                print(log.stem, f"{name}: {measure_command(client, query):.1f} s", flush=True)


if __name__ == "__main__":
    main()
