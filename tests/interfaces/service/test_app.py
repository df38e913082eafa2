"""The service over HTTP, on a loopback port, with a trained champion."""

import json
import re
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import httpx
import pytest
import uvicorn

from optmatch.service.admission import ServiceLimits
from optmatch.service.app import build_app
from optmatch.service.reloader import PlannerReloader
from optmatch.service.server import restrict_host_header, validate_address
from optmatch_ml.planner.planning import Planner
from optmatch_ml.planner.settings import QueueSettings
from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.batches import read_fixtures
from optmatch_warehouse.settings import LogSettings
from tests.ml.planner.queues import build_queue, train_champion


@dataclass
class Registry:
    """An in-memory model registry, whose two operations can be made to fail."""

    version: str = "default/1"
    failing_operations: set[str] = field(default_factory=set)

    def get_version(self):
        if "get_version" in self.failing_operations:
            raise ConnectionError("the tracking store is down")
        return self.version

    def load_planner(self):
        champion = replace(train_champion(), version=self.version)
        if "load_planner" in self.failing_operations:
            raise OSError("the artifact is corrupt")
        return Planner(champion, QueueSettings(max_player_count=300))


@pytest.fixture
def registry():
    return Registry()


@pytest.fixture
def reloader(registry):
    return PlannerReloader(registry.get_version, registry.load_planner)


@pytest.fixture
def start_service(reloader):
    with ExitStack() as stack:

        def start_service(token=None, **limits):
            app = build_app(
                reloader,
                lambda rows: read_fixtures(rows, LogSettings()),
                ServiceLimits(**limits),
                token,
            )
            restrict_host_header(app, "127.0.0.1")
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            return stack.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))

        yield start_service


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_plan_equals_that_of_the_python_api(start_service, reloader):
    queue = build_queue(2, range(90, 99))

    response = start_service().post("/v1/plan", json=queue)

    assert response.json() == reloader.planner.plan_matches(queue).model_dump()
    assert len(response.json()["matches"]) == 2


def test_prediction_agrees_with_the_plan(start_service):
    client = start_service()
    [match] = client.post("/v1/plan", json=build_queue(2, range(90, 94))).json()["matches"]
    appearances = [
        {"match_id": "007", "side": side, "player_id": player_id}
        for side, team in zip("ab", match["teams"], strict=True)
        for player_id in team
    ]

    response = client.post("/v1/predict", json={"appearances": appearances}).json()

    first, second = response["predictions"]
    assert (response["model_version"], first["match_id"], first["side"]) == (
        "default/1",
        "007",
        "a",
    )
    assert first["win_probability"] == pytest.approx(match["win_probability"], abs=1e-5)
    assert first["win_probability"] + second["win_probability"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("/v1/plan", b"{", "Invalid JSON"),
        ("/v1/plan", b"\xff", "Invalid JSON"),
        ("/v1/plan", b'{"tickets": []}', "team_size"),
        ("/v1/plan", b'{"team_size": 1, "tickets": [{"ticket_id": "t"}]}', "tickets.0.player_ids"),
        ("/v1/plan", b'{"team_size": 1, "tickets": [], "min_utility": NaN}', "min_utility"),
        ("/v1/predict", b'{"appearances": [{"side": "a"}]}', "appearances.0.match_id"),
        (
            "/v1/predict",
            b'{"appearances": [{"match_id": "m", "side": "a", "player_id": "p"}]}',
            "2 sides",
        ),
    ],
)
def test_malformed_body_gets_422_that_names_the_field(start_service, path, body, expected):
    response = start_service().post(path, content=body)

    assert response.status_code == 422
    assert expected in response.json()["detail"]


def test_oversized_queue_is_refused(start_service):
    client = start_service(max_body_bytes=50_000)
    too_many_players = build_queue(5, [f"p{index}" for index in range(301)])

    assert client.post("/v1/plan", content=b" " * 50_001).status_code == 413
    assert client.post("/v1/plan", content=iter([b" " * 30_000] * 2)).status_code == 413
    assert "max_player_count" in client.post("/v1/plan", json=too_many_players).json()["detail"]


@pytest.mark.parametrize("limits", [{"max_pending_requests": 2}, {"queue_timeout_seconds": 1}])
def test_overload_gets_503_and_the_service_recovers(start_service, reloader, monkeypatch, limits):
    client, queue = start_service(**limits), build_queue(1, [100, 101])
    plan_matches, release_event, started = reloader.planner.plan_matches, threading.Event(), []

    def plan_after_release(body):
        started.append(body)
        release_event.wait(60)
        return plan_matches(body)

    monkeypatch.setattr(reloader.planner, "plan_matches", plan_after_release)
    with ThreadPoolExecutor(2) as executor:
        admitted = [executor.submit(client.post, "/v1/plan", json=queue) for _ in range(2)]
        wait_until(lambda: len(started) == 2)
        refused, health = client.post("/v1/plan", json=queue), client.get("/health")
        release_event.set()

    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert health.status_code == 200
    assert [future.result().status_code for future in admitted] == [200, 200]
    assert client.post("/v1/plan", json=queue).status_code == 200


def test_no_request_fails_across_champion_changes(start_service, registry, reloader):
    client, queue = start_service(), build_queue(3, range(60))
    with ThreadPoolExecutor(4) as executor:
        futures = []
        for number in (2, 3, 4):
            batch = [executor.submit(client.post, "/v1/plan", json=queue) for _ in range(12)]
            batch[0].result()
            registry.version = f"default/{number}"
            reloader.refresh_planner()
            futures += batch

    assert {future.result().status_code for future in futures} == {200}
    assert futures[0].result().json()["model_version"] == "default/1"
    assert client.post("/v1/plan", json=queue).json()["model_version"] == "default/4"


@pytest.mark.parametrize("operation", ["get_version", "load_planner"])
def test_old_champion_serves_until_a_reload_succeeds(start_service, registry, reloader, operation):
    client = start_service()
    registry.version, registry.failing_operations = "default/2", {operation}

    reloader.refresh_planner()

    assert client.post("/v1/plan", json=build_queue(1, "ab")).json()["model_version"] == "default/1"
    assert client.get("/health").json()["reload_failing"]
    assert "optmatch_reload_failures_total 1.0" in client.get("/metrics").text

    registry.failing_operations = set()
    reloader.refresh_planner()

    expected = {"status": "ok", "model_version": "default/2", "reload_failing": False}
    assert client.get("/health").json() == expected


def test_metrics_count_requests_and_tickets(start_service):
    client = start_service()
    client.post("/v1/plan", json=build_queue(2, range(100, 105)))
    client.get("/unknown")

    lines = client.get("/metrics").text.splitlines()

    assert 'optmatch_request_seconds_count{route="/v1/plan",status="200"} 1.0' in lines
    assert 'optmatch_request_seconds_count{route="other",status="404"} 1.0' in lines
    assert 'optmatch_unmatched_tickets_total{reason_code="too_few_players"} 1.0' in lines
    assert "optmatch_match_utility_count 1.0" in lines
    assert 'optmatch_champion_info{version="default/1"} 1.0' in lines


def test_openapi_document_defines_the_queue(start_service):
    client = start_service()

    document = client.get("/openapi.json").json()

    references = set(re.findall(r"#/components/schemas/(\w+)", json.dumps(document)))
    assert (
        {"Queue", "Plan", "PredictRequest"} <= references <= set(document["components"]["schemas"])
    )
    assert "blocked_player_ids" in document["components"]["schemas"]["Ticket"]["properties"]
    assert client.get("/docs").status_code == 200


def test_token_guards_all_but_the_health_check(start_service):
    client, queue = start_service(token="secret"), build_queue(1, "ab")

    def get_statuses(headers):
        return [
            client.post("/v1/plan", json=queue, headers=headers).status_code,
            client.post("/v1/predict", json={}, headers=headers).status_code,
            client.get("/metrics", headers=headers).status_code,
            client.get("/health", headers=headers).status_code,
        ]

    assert get_statuses({}) == [401, 401, 401, 200]
    assert get_statuses({"Authorization": "Bearer wrong"}) == [401, 401, 401, 200]
    assert get_statuses({"Authorization": "Bearer secret"}) == [200, 422, 200, 200]


def test_foreign_host_header_is_refused(start_service):
    assert start_service().get("/health", headers={"Host": "game.invalid"}).status_code == 400


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_address_other_than_loopback_requires_a_token(host):
    with pytest.raises(OptMatchError, match="requires a token"):
        validate_address(host, "")
    assert validate_address(host, "secret") == host
    assert validate_address("localhost", None) == "127.0.0.1"
