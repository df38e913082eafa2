"""The report, MLflow and Dagster in Chromium, on a real run."""

import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest
from playwright.sync_api import Page, expect, sync_playwright

from tests.games import copy_client

CHROMIUM_PATH = shutil.which("chromium")
TIMEOUT_SECONDS = 180

pytestmark = pytest.mark.skipif(CHROMIUM_PATH is None, reason="chromium is not on PATH")


@dataclass
class ObservedPage:
    page: Page
    errors: list = field(default_factory=list)
    dialogs: list = field(default_factory=list)
    external_urls: list = field(default_factory=list)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=1_000 * TIMEOUT_SECONDS / 3)
    with sync_playwright() as playwright:
        arguments = ["--disable-background-networking", "--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=arguments)


@pytest.fixture
def observed(browser):
    """A page whose requests to other hosts are aborted, and fail the test."""
    with browser.new_context(viewport={"width": 1500, "height": 950}) as context:
        result = ObservedPage(page := context.new_page())
        page.set_default_timeout(1_000 * TIMEOUT_SECONDS / 3)

        def abort_request(route):
            result.external_urls.append(route.request.url)
            route.abort()

        def record_message(message):
            if message.type == "error":
                result.errors.append((message.location["url"], message.text))

        context.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1"), abort_request)
        page.on("console", record_message)
        page.on("pageerror", lambda error: result.errors.append((page.url, error.message)))
        page.on("dialog", lambda dialog: (result.dialogs.append(dialog.message), dialog.dismiss()))
        yield result
    assert result.external_urls == []
    assert result.dialogs == []


@pytest.fixture(scope="module")
def report_url(analyzed, tmp_path_factory):
    return analyzed.write_report(tmp_path_factory.mktemp("report") / "report.html").as_uri()


@pytest.fixture(scope="module")
def server_urls(analyzed, tmp_path_factory):
    """The addresses of `optmatch ui`, on a copy of the data, since it also runs the schedule."""
    directory = copy_client(analyzed, tmp_path_factory.mktemp("ui") / "data").game.data_directory
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        ports = dict(
            zip(("dagster", "mlflow"), (s.getsockname()[1] for s in listeners), strict=True)
        )
    options = [f"--{name}-port={port}" for name, port in ports.items()]
    command = [sys.executable, "-m", "optmatch", "ui", f"--data-dir={directory}", *options]
    urls = {name: f"http://127.0.0.1:{port}" for name, port in ports.items()}
    with subprocess.Popen(command) as process:
        try:
            for url in urls.values():
                wait_for_server(url, process)
            yield urls
        finally:
            process.terminate()


def wait_for_server(url, process):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            urlopen(url, timeout=TIMEOUT_SECONDS).close()
        except OSError:
            time.sleep(0.5)
        else:
            return
    pytest.fail(f"{url} did not answer; the exit code of `optmatch ui` is {process.poll()}")


def test_the_report_shows_names_as_text(observed, report_url, special_names):
    markup, formula, _ = special_names
    observed.page.goto(report_url)
    for section in ("balance", "ratings", "graphs", "embeddings", "rejected"):
        assert markup in observed.page.locator(f"#{section}").text_content()
    assert formula in observed.page.locator("#balance").text_content()
    assert observed.page.locator("img").count() == 0
    assert observed.page.locator("script").count() == 1
    assert observed.errors == []


def test_the_reports_tables_sort_and_search_and_its_graphs_highlight(observed, report_url):
    observed.page.goto(report_url)
    balance = observed.page.locator("#balance")
    picks = balance.locator("tbody td:nth-child(3)")
    for is_descending in (True, False):
        balance.get_by_role("button", name="Picks").click()
        counts = [int(text.replace(",", "")) for text in picks.all_text_contents()]
        assert counts == sorted(counts, reverse=is_descending)
    balance.get_by_role("searchbox").fill("HERO-3")
    assert balance.locator("tbody tr:visible td:first-child").all_text_contents() == ["hero-3"]

    graph = observed.page.locator(".graph").first
    graph.locator("[data-vertex] circle").first.hover()
    assert 0 < graph.locator("[data-ends].linked").count() < graph.locator("[data-ends]").count()
    assert observed.errors == []


def test_the_report_is_complete_without_scripts(browser, report_url):
    with browser.new_context(java_script_enabled=False, offline=True) as context:
        page = context.new_page()
        page.goto(report_url)
        assert page.get_by_role("img", name="Log loss by iteration").is_visible()
        assert page.locator("#ratings table").last.locator("tbody tr:visible").count() == 30
        assert page.locator("input, button").count() == 0


def test_mlflow_displays_the_report_and_its_tables(
    observed, server_urls, analyzed, special_names, monkeypatch
):
    page, game = observed.page, analyzed.game
    monkeypatch.setenv("OPTMATCH_MLFLOW_URL", server_urls["mlflow"])
    run = game.tracking.client.get_run(game.registry.get_champion().run_id).info
    page.goto(game.tracking.build_run_url(run.experiment_id, run.run_id, "/artifacts/report.html"))
    frame = page.frame_locator("iframe")
    expect(frame.get_by_role("heading", name="What changed")).to_be_visible()
    frame.get_by_role("link", name="Hero balance").click()
    expect(frame.locator("#balance").get_by_role("searchbox")).to_be_in_viewport()
    # MLflow's own pages log errors for its optional services, so only the report's frame counts.
    assert [error for url, error in observed.errors if url.startswith("blob:")] == []

    page.get_by_text("tables", exact=True).click()
    page.get_by_text("hero_balance.json", exact=True).click()
    expect(page.get_by_role("cell", name=special_names[0]).first).to_be_visible()
    page.get_by_role("tab", name="Overview").click()
    expect(page.get_by_text("log_loss", exact=True)).to_be_visible()


def test_dagster_previews_names_as_text(observed, server_urls, special_names):
    page = observed.page
    page.goto(f"{server_urls['dagster']}/assets/default/appearances")
    expect(page.get_by_text(special_names[0]).first).to_be_attached()
    assert page.locator("img[src='x']").count() == 0
    page.goto(f"{server_urls['dagster']}/assets/default/report")
    expect(page.locator("a[href*='/artifacts/report.html']").first).to_be_attached()
