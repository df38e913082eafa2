"""Runs `optmatch` commands in new processes, and measures them."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

# A child's peak memory starts at its parent's, so the command is the child of a small process.
LAUNCHER = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
exit_code = subprocess.call(sys.argv[1:])
seconds, usage = time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN)
print("\\n", seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)
sys.exit(exit_code)
"""


@dataclass(frozen=True)
class Measurement:
    """The cost and standard output of one command."""

    seconds: float
    cpu_seconds: float
    peak_gigabytes: float
    output: bytes


def measure_command(data_directory: Path, *arguments: object) -> Measurement:
    """Run one command on `data_directory`. Raises `RuntimeError` if it fails."""
    command = [sys.executable, "-m", "optmatch", *map(str, arguments), "--data-dir", data_directory]
    result = subprocess.run([sys.executable, "-c", LAUNCHER, *command], capture_output=True)
    if result.returncode:
        raise RuntimeError(f"{command} failed:\n{result.stderr.decode()}")
    seconds, cpu_seconds, peak_kibibytes = map(float, result.stderr.splitlines()[-1].split())
    return Measurement(seconds, cpu_seconds, peak_kibibytes * 1024 / 1e9, result.stdout)


@contextmanager
def start_service(data_directory: Path | str, game: str = "default") -> Iterator[httpx.Client]:
    """Run `optmatch serve` on a free loopback port, and yield a client of it."""
    options = ["--port", "0", "--data-dir", data_directory, "--game", game]
    command = [sys.executable, "-m", "optmatch", "serve", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr is not None
            for line in process.stderr:
                if url := re.search(r"http://127\.0\.0\.1:\d+", line):
                    break
                print(line, end="", file=sys.stderr)
            else:
                raise SystemExit("the service did not start")
            with httpx.Client(base_url=url[0], timeout=60, trust_env=False) as client:
                yield client
        finally:
            process.terminate()
