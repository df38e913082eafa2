"""A game's configuration file."""

import os
import tomllib
from datetime import date
from pathlib import Path

from pydantic import Field, SecretStr, ValidationError

from optmatch_ml.evaluation.settings import TrainingSettings
from optmatch_ml.planner.settings import QueueSettings
from optmatch_ml.settings import ModelSettings
from optmatch_warehouse.errors import OptMatchError, describe_validation_error
from optmatch_warehouse.schemas import StrictModel
from optmatch_warehouse.settings import LogSettings


class ScheduleSettings(StrictModel):
    """Options of the `[schedule]` table."""

    cron: str = Field(default="0 3 * * *", pattern=r"^\S+( +\S+){4}$")
    settle_seconds: float = Field(default=60.0, ge=0)
    retry_count: int = Field(default=3, ge=0)
    retry_delay_seconds: float = Field(default=5.0, ge=0)
    webhook_url: SecretStr | None = None
    first_month: date = date(2000, 1, 1)


class CheckSettings(StrictModel):
    """Options of the `[checks]` table."""

    max_rejection_rate: float = Field(default=0.2, ge=0, le=1)
    max_age_days: float = Field(default=3.0, gt=0)
    max_volume_ratio: float = Field(default=4.0, gt=1)


class RetentionSettings(StrictModel):
    """Options of the `[retention]` table."""

    model_version_count: int = Field(default=7, ge=2, le=90)
    table_version_days: int = Field(default=7, ge=1)


class GameConfig(LogSettings):
    """Every option of one game. All have defaults."""

    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    queue: QueueSettings = QueueSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    checks: CheckSettings = CheckSettings()
    retention: RetentionSettings = RetentionSettings()


def load_config(path: Path) -> GameConfig:
    """Read and validate a TOML file. A relative `source` is relative to the file's directory."""
    try:
        config = GameConfig.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        problems = describe_validation_error(error)
        raise OptMatchError(f"invalid configuration {path}: {problems}") from None
    except (OSError, ValueError) as error:
        raise OptMatchError(f"cannot read the configuration {path}: {error}") from None
    if config.source is None or "://" in config.source:
        return config
    return config.model_copy(
        update={"source": os.path.normpath(path.parent / Path(config.source).expanduser())}
    )
