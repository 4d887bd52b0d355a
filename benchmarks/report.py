"""The report, the audit and the graph searches on all of NAS-Bench-101."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measuring import Figure, command, imported, timed
from tests.support import browser
from tests.support.samples import FORK


def run() -> Iterator[Figure]:
    repo, peaks = imported("nasbench101"), []
    seconds = timed(lambda: peaks.append(command("--db", repo.location, "report")))
    size = Path("report.html").stat().st_size / 1e6
    yield "`report`", f"{size:.2f} MB, written in {seconds:.0f} s with {peaks[0]:.0f} MB of memory"
    if browser.PROGRAM:
        with browser.chromium() as started, browser.opened(started) as page:
            page.get_by_role("button", name="params").first.click()
            cells = page.locator(".board:visible .cell svg").count()
        yield "in Chromium", f"{cells} cells drawn, no request and no console message"

    found = []
    seconds = timed(lambda: found.extend(repo.audit()["level"]))
    yield "`audit`", f"{seconds:.1f} s, {len(found) - found.count('note')} faults or warnings"
    top = partial(repo.top, metric="test_accuracy")
    for what, work in {
        "`similar`": partial(repo.similar, FORK, metric="test_accuracy"),
        "`top --contains`, a common chain": partial(top, contains="conv1x1* > conv3x3*"),
        "`top --contains`, a poor one": partial(top, contains="max* > max* > max* > max*"),
    }.items():
        yield what, f"{timed(work):.2f} s"
