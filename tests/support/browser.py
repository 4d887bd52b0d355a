"""Chromium, for the tests and the benchmarks."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=PROGRAM, args=["--disable-gpu"])


@contextmanager
def opened(browser, file="report.html", **options):
    """The page, which must request nothing, log nothing and open no dialog."""
    url, events = Path(file).absolute().as_uri(), []
    page = browser.new_page(**options)
    page.on("request", lambda request: events.append(request.url))
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.goto(url)
    yield page
    page.close()
    assert events == [url], events
