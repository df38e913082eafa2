"""Runs `optmatch` commands in new processes, and measures them."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measurement:
    """The cost and standard output of one command."""

    seconds: float
    cpu_seconds: float
    peak_gigabytes: float
    output: bytes


def measure_command(data_directory: Path, *arguments: object) -> Measurement:
    """Run one command on `data_directory`. Raises `RuntimeError` if it fails."""
    command = [sys.executable, "-m", "optmatch", *map(str, arguments)]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as messages:
        start_time = time.perf_counter()
        process = subprocess.Popen(
            [*command, "--data-dir", data_directory], stdout=output, stderr=messages
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        messages.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{messages.read().decode()}")
        return Measurement(
            seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6, output.read()
        )
