"""What can be checked in `deploy/` without a container engine."""

import json
import re
import subprocess
import tomllib

from tests.cluster.services import HOST, PASSWORD, REPOSITORY, find_program

SECRETS = dict.fromkeys(("POSTGRES_PASSWORD", "S3_SECRET_KEY", "OPTMATCH_TOKEN"), PASSWORD)


def resolve_compose_file(variables):
    arguments = ["--file", REPOSITORY / "deploy/compose.yaml", "--env-file", "/dev/null"]
    return subprocess.run(
        [find_program("docker-compose"), *arguments, "config", "--format", "json"],
        env=variables,
        capture_output=True,
        text=True,
    )


def test_the_compose_file_is_valid_and_exposes_only_loopback():
    result = resolve_compose_file(SECRETS)
    assert result.returncode == 0, result.stderr
    services = json.loads(result.stdout)["services"].values()
    assert {port["host_ip"] for each in services for port in each.get("ports", ())} == {HOST}
    assert not any(PASSWORD in str(service["command"]) for service in services)


def test_the_compose_file_has_no_default_secret():
    for name in SECRETS:
        result = resolve_compose_file(SECRETS | {name: ""})
        assert f"required variable {name}" in result.stderr


def test_the_image_gets_every_package():
    dockerfile = (REPOSITORY / "deploy/Dockerfile").read_text()
    copied = set(" ".join(re.findall(r"^COPY (.+) \S+$", dockerfile, re.MULTILINE)).split())
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert {package.partition("/")[0] for package in packages} <= copied
    patterns = (REPOSITORY / "deploy/Dockerfile.dockerignore").read_text().split()
    assert all((REPOSITORY / path).exists() and f"!{path}" in patterns for path in copied)
    assert f"FROM python:{(REPOSITORY / '.python-version').read_text().strip()}-" in dockerfile
