"""Dagster's SQLite event log, with connections that last for a whole command."""

from contextlib import AbstractContextManager
from typing import Self

import sqlalchemy
from dagster._core.storage.event_log.sqlite.sqlite_event_log import (
    INDEX_SHARD_NAME,
    SqliteEventLogStorage,
)
from dagster._serdes import ConfigurableClassData

BUSY_TIMEOUT_SECONDS = 60


class PooledEventLogStorage(SqliteEventLogStorage):
    """Writes the same files as its base class, which creates an engine for every event.

    That recompiles each statement and checkpoints the database, and a run has two events per month
    and table. The connections are closed only by `dispose`, so a server must not use this class.
    """

    def __init__(self, base_dir: str, inst_data: ConfigurableClassData | None = None) -> None:
        self._engines: dict[str, sqlalchemy.Engine] = {}
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(  # type: ignore[override]
        cls, inst_data: ConfigurableClassData | None, config_value: dict[str, str]
    ) -> Self:
        return cls(config_value["base_dir"], inst_data)

    def run_connection(
        self, run_id: str | None = None
    ) -> AbstractContextManager[sqlalchemy.Connection]:
        shard = run_id or INDEX_SHARD_NAME
        if shard not in self._engines:
            with super().run_connection(shard):  # creates the tables
                self._engines[shard] = sqlalchemy.create_engine(
                    self.conn_string_for_shard(shard),
                    connect_args={"timeout": BUSY_TIMEOUT_SECONDS},
                )
        return self._engines[shard].begin()

    def index_connection(self) -> AbstractContextManager[sqlalchemy.Connection]:
        return self.run_connection(INDEX_SHARD_NAME)

    def dispose(self) -> None:
        for engine in self._engines.values():
            engine.dispose()
        super().dispose()
