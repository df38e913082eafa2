"""The CPU time and size of the report.

Usage: python -m benchmarks.report LOG... [--data-dir DIR]
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from optmatch import Client
from optmatch_assets.loop.work_directory import clear_work_directory, get_result_uri
from optmatch_assets.reporting.gathering import gather_content
from optmatch_ml.report.rendering import render_report


def measure_report(client: Client) -> tuple[float, float]:
    """Build the champion's report again, and return the CPU seconds and the megabytes."""
    game, champion = client.game, client.game.registry.get_champion()
    shutil.copytree(game.registry.fetch_files(champion), get_result_uri(game), dirs_exist_ok=True)
    start_time = time.process_time()
    report = render_report(gather_content(game, game.registry.read_record(champion)))
    seconds = time.process_time() - start_time
    clear_work_directory(game)
    return seconds, len(report.html.encode()) / 1e6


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


if __name__ == "__main__":
    main()
