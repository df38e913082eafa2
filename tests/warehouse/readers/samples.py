"""A small match log, and shortcuts for reading files in memory."""

import io
import tomllib
import zipfile

from optmatch_warehouse.readers.batches import read_batch
from optmatch_warehouse.settings import LogSettings

HEADER = "match_id,start_time,side,player_id,won,score,patch,kills\n"
ROWS = (
    "007,2024-03-14 18:30:00,home,NA,true,3,14.10,1.5\n"
    "007,2024-03-14 18:30:00,away,9007199254740993,false,1,14.10,2\n"
    "m2,2024-03-15 09:00:00,home,Zoë,false,0,14.1,-3\n"
    "m2,2024-03-15 09:00:00,away,NA,true,2,14.1,1200\n"
)
CLEAN_LOG = HEADER + ROWS


def parse_settings(configuration):
    return LogSettings.model_validate(tomllib.loads(configuration))


def read_content(content, configuration="", path="log.csv"):
    content = content.encode() if isinstance(content, str) else content
    return read_batch(content, path, parse_settings(configuration))


def read_rows(content, columns, configuration="", path="log.csv"):
    batch = read_content(content, configuration, path)
    assert batch.rejected.rows() == []
    return batch.appearances.select(columns.split()).rows()


def get_reason(batch):
    assert batch.rejected.height == 1
    return batch.rejected["reason"].item()


def build_zip(members):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return output.getvalue()


def build_log(column, values, separator=","):
    """Return a log with one single-row match per value of `column`."""
    row = {"match_id": "", "start_time": "2024-03-14", "side": "a", "player_id": "p", "won": "1"}
    rows = [
        row | {"match_id": f"m{index}", column: f'"{value}"'} for index, value in enumerate(values)
    ]
    return "\n".join(separator.join(cells) for cells in [rows[0], *(row.values() for row in rows)])
