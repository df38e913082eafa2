"""Registers an iteration's model set, and applies the retention policy."""

import tempfile
from collections import defaultdict
from pathlib import Path

from optmatch_assets.game import Game
from optmatch_assets.loop.records import IterationRecord
from optmatch_assets.loop.work_directory import get_result_uri
from optmatch_assets.tracking.pyfunc import build_model_card, save_pyfunc_model
from optmatch_warehouse.file_io import open_filesystem


def register_result(game: Game, record: IterationRecord, run_id: str) -> int:
    """Register the iteration's result as a new version, and return its number."""
    with tempfile.TemporaryDirectory() as directory:
        files_directory, model_directory = Path(directory, "files"), Path(directory, "model")
        filesystem, path = open_filesystem(get_result_uri(game))
        for file_path in filesystem.find(path):
            local_path = files_directory / Path(file_path).relative_to(path)
            local_path.parent.mkdir(exist_ok=True, parents=True)
            filesystem.get_file(file_path, str(local_path))
        save_pyfunc_model(files_directory, game.config, model_directory)
        tags = {"model": record.model_name, "iteration": str(record.iteration)}
        if record.is_provisional:
            tags["provisional"] = "true"
        card = build_model_card(game.name, record)
        return game.registry.register_version(run_id, model_directory, card, tags)


def apply_retention(game: Game) -> None:
    """Prune model files and table versions, except the champion's and its predecessor's."""
    settings = game.config.retention
    protected: defaultdict[str, set[int]] = defaultdict(set)
    for record in game.registry.prune_versions(settings.model_version_count):
        for table, version in record.table_versions.items():
            protected[table].add(version)
    game.warehouse.prune_versions(protected, settings.table_version_days)
