"""Latency of `POST /v1/plan` on loopback, for 5v5 queues of the players that a champion knows."""

import argparse
import json
import re
import time

import httpx
import numpy as np

from benchmarks.commands import start_service
from benchmarks.planner_queues import build_constrained_queue, build_solo_queue
from optmatch import Client

QUEUE_COUNT = 10
REQUEST_COUNTS = {1_000: 200, 10_000: 10}


def read_cpu_seconds(service: httpx.Client) -> float:
    """Return the CPU time that the service has used, from its metrics."""
    [value] = re.findall(r"^process_cpu_seconds_total (\S+)", service.get("/metrics").text, re.M)
    return float(value)


def measure_latency(service: httpx.Client, bodies: list[bytes], request_count: int) -> str:
    """Send the bodies in turn, one at a time, and return a summary of the latency."""
    milliseconds, unmatched_count, ticket_count = [], 0, 0
    cpu_seconds = read_cpu_seconds(service)
    for index in range(request_count):
        start_time = time.perf_counter()
        response = service.post("/v1/plan", content=bodies[index % len(bodies)])
        milliseconds.append(1000 * (time.perf_counter() - start_time))
        plan = response.raise_for_status().json()
        unmatched_count += len(plan["unmatched"])
        ticket_count += sum(len(match["ticket_ids"]) for match in plan["matches"])
    cpu_milliseconds = 1000 * (read_cpu_seconds(service) - cpu_seconds) / request_count
    median, tail = np.percentile(milliseconds, [50, 99])
    return (
        f"median {median:6.1f} ms, p99 {tail:6.1f} ms, CPU {cpu_milliseconds:6.1f} ms; "
        f"{ticket_count / (ticket_count + unmatched_count):.1%} of tickets matched"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", help="holds a game with a trained champion")
    parser.add_argument("--game", default="default")
    arguments = parser.parse_args()
    champion = Client(arguments.data_directory, arguments.game).load_champion()
    player_ids = champion.models.vocabulary.ids["player_id"].to_numpy()
    print(f"{champion.version} ({champion.model_name}), {len(player_ids):,} players")
    generator = np.random.default_rng(0)
    with start_service(arguments.data_directory, arguments.game) as service:
        for name, build_queue in (
            ("solo", build_solo_queue),
            ("constrained", build_constrained_queue),
        ):
            for player_count, request_count in REQUEST_COUNTS.items():
                if player_count > len(player_ids):
                    continue
                samples = [
                    generator.choice(player_ids, player_count, replace=False).tolist()
                    for _ in range(QUEUE_COUNT)
                ]
                bodies = [json.dumps(build_queue(ids, generator)).encode() for ids in samples]
                summary = measure_latency(service, bodies, request_count)
                print(f"{name:12}{player_count:7,} players: {summary}", flush=True)


if __name__ == "__main__":
    main()
