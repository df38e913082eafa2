"""Concurrent plan requests on loopback while a simulated game's champion is retrained."""

import argparse
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np

from benchmarks.commands import start_service
from benchmarks.planner_queues import build_solo_queue
from optmatch import Client
from optmatch_ml.simulation.game import GameRules, SimulatedGame

CLIENT_COUNT = 8
MAX_SECONDS = 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    minimum_seconds = parser.parse_args().seconds
    game = SimulatedGame(GameRules(team_size=5), seed=0)
    queue = build_solo_queue(game.player_ids[:200].tolist(), np.random.default_rng(0))
    with tempfile.TemporaryDirectory() as directory:
        client = Client(directory)
        client.run_pipeline(game.simulate_log(1500, 15))
        first_version = client.get_champion_version()
        with start_service(directory) as service:
            start_time = time.monotonic()

            def send_requests() -> Counter[str]:
                """Count responses by version or failure, until the new version has served."""
                outcomes: Counter[str] = Counter()
                outcome = first_version
                while (elapsed := time.monotonic() - start_time) < MAX_SECONDS and (
                    elapsed < minimum_seconds or outcome == first_version
                ):
                    try:
                        response = service.post("/v1/plan", json=queue).raise_for_status()
                        outcome = response.json()["model_version"]
                    except httpx.HTTPError as error:
                        outcome = f"failure: {error}"
                    outcomes[outcome] += 1
                return outcomes

            with ThreadPoolExecutor(CLIENT_COUNT) as executor:
                futures = [executor.submit(send_requests) for _ in range(CLIENT_COUNT)]
                client.run_pipeline(game.simulate_log(200, 2, first_day=15))
            totals = sum((future.result() for future in futures), Counter())
            print(f"{CLIENT_COUNT} clients, {time.monotonic() - start_time:.0f} s: {dict(totals)}")


if __name__ == "__main__":
    main()
