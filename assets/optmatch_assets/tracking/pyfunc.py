"""Packages a model set as an MLflow model, with a signature, an example and a model card."""

import platform
from importlib.metadata import version
from pathlib import Path

from optmatch_assets.config import GameConfig
from optmatch_assets.loop.records import IterationRecord
from optmatch_ml.persistence import load_model_set
from optmatch_ml.registry import COMPONENTS
from optmatch_warehouse.schemas import APPEARANCE_SCHEMA

DISTRIBUTION_NAME = "optmatch-pipeline"
LOG_OPTIONS = {"time_zone", "date_format", "aliases", "limits"}
POST_MATCH_COLUMNS = ("won", "score", "updated_at")
PREDICTION_COLUMNS = (
    "win_probability",
    "expected_margin",
    "draw_probability",
    "logit_uncertainty",
    "margin_uncertainty",
)


def save_pyfunc_model(files_directory: Path, config: GameConfig, model_directory: Path) -> None:
    """Write the MLflow model of the model set and record in `files_directory`."""
    import mlflow.pyfunc
    import pandas as pd
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    (files_directory / "log.json").write_text(config.model_dump_json(include=LOG_OPTIONS), "utf-8")
    vocabulary = load_model_set(str(files_directory), []).vocabulary
    layout = vocabulary.layout
    # MLflow drops undeclared columns and converts no types; the reader converts them instead.
    inputs = [
        ColSpec(AnyType(), name, required=name in ("match_id", "side"))
        for name in (*APPEARANCE_SCHEMA, *layout.prematch_names)
        if name not in POST_MATCH_COLUMNS
    ]
    outputs = [ColSpec("string", "match_id"), ColSpec("string", "side")]
    outputs += [ColSpec("double", name) for name in PREDICTION_COLUMNS]
    identity = "player_id" if layout.has_players else "hero"
    example = {
        "match_id": "example",
        "side": list(layout.side_pairs[0] if layout.side_pairs else ("first", "second")),
        identity: [*vocabulary.ids[identity].head(2), "new", "other"][:2],
    }
    # A complete environment saves MLflow from inferring one, which takes 40 times as long.
    requirement = f"{DISTRIBUTION_NAME}=={version(DISTRIBUTION_NAME)}"
    dependencies = [f"python={platform.python_version()}", "pip", {"pip": [requirement]}]
    mlflow.pyfunc.save_model(
        str(model_directory),
        python_model=str(Path(__file__).with_name("pyfunc_code.py")),
        artifacts={"files": str(files_directory)},
        signature=ModelSignature(Schema([*inputs]), Schema([*outputs])),
        input_example=pd.DataFrame(example),
        conda_env={"name": "optmatch", "channels": ["conda-forge"], "dependencies": dependencies},
    )


def build_model_card(game_name: str, record: IterationRecord) -> str:
    """Return the Markdown description of a registered version."""
    metrics = record.metrics[record.model_name]
    scores = ", ".join(f"{name} {value:.4f}" for name, value in metrics.items()) or "none"
    paragraphs = [
        f"**{record.model_name}** for `{game_name}`. {COMPONENTS[record.model_name].description}",
        "**Use.** Pass a match log without results. It returns one row per side.",
        f"**Data.** The state holds {record.history.match_count:,} matches, up to "
        f"{record.history.last_start_time:%Y-%m-%d}. The parameters were fitted in iteration "
        f"{record.fit.iteration}, on {record.fit.training.match_count:,} matches.",
        f"**Scores** on {record.window_match_count:,} matches that it had not learned: {scores}.",
        f"**Decision.** {record.decision}",
        "**Limits.** Unseen players and heroes get a prior, and accuracy falls as the state ages."
        + (" This version is provisional: its history is short." if record.is_provisional else ""),
    ]
    return "\n\n".join(paragraphs)
