"""The demo's simulated log, and sample inputs for the commands that follow it."""

import json
import logging

from optmatch_assets.game import Game
from optmatch_assets.staging import DemoData, stage_sources
from optmatch_ml.simulation.game import GameRules, SimulatedGame
from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.storage.summaries import IngestSummary

MATCH_COUNT = 4_000
DAY_COUNT = 59
QUEUED_PLAYER_COUNT = 24
FIXTURES_FILE = "demo-fixtures.csv"
QUEUE_FILE = "demo-queue.json"

logger = logging.getLogger(__name__)


def stage_demo_log(game: Game) -> IngestSummary:
    """Stage the seeded simulated log, and write the sample inputs in the data directory."""
    demo = game.read_state(DemoData) or DemoData()
    if game.warehouse.count_matches() and not demo.batch_id:
        raise OptMatchError(
            f"the game {game.name!r} already holds matches; run the demo with --game demo"
        )
    logger.info("Simulating %d matches of a 3v3 game with hidden skills and counters", MATCH_COUNT)
    simulated = SimulatedGame(GameRules(), seed=0)
    summary = stage_sources(game, simulated.simulate_log(MATCH_COUNT, DAY_COUNT))
    player_ids = simulated.player_ids.tolist()
    if summary.added_count:  # otherwise the last batch may be another one
        batch_id = game.warehouse.read_table("batches")["batch_id"].last()
        game.write_state(DemoData(batch_id=str(batch_id), player_ids=tuple(player_ids)))

    fixtures = simulated.simulate_log(3, 1, DAY_COUNT).drop("won", "score", "impact")
    fixtures.write_csv(game.data_directory / FIXTURES_FILE)
    tickets = [
        {"ticket_id": f"ticket-{index}", "player_ids": [player_id], "wait_seconds": 5 * index}
        for index, player_id in enumerate(player_ids[:QUEUED_PLAYER_COUNT])
    ]
    queue = {"team_size": simulated.rules.team_size, "tickets": tickets}
    (game.data_directory / QUEUE_FILE).write_text(json.dumps(queue, indent=1), "utf-8")
    return summary
