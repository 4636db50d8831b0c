"""Lays the report out in a real browser. The screenshots stay in the test's directory, to be looked at."""

import html
import json
import random
import re
from datetime import datetime, timedelta, timezone

import environments
import pytest

NAME = "</title><img src=x>"

# The page forbids scripts, so a frame around it takes the measurements.
FRAME = """<iframe src="report.html" width="1000" height="700" onload="
const page = contentDocument;
const boxes = selector => [...page.querySelectorAll(selector)].map(e => e.getBoundingClientRect());
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const labels = boxes('svg text'), bars = boxes('rect:not(.stripe)');
document.title = JSON.stringify({
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth, height: page.body.scrollHeight,
  clashes: labels.filter(a => [...labels, ...bars].some(b => a !== b && overlap(a, b))).length,
  bars: bars.length, thinnest: Math.min(...bars.map(b => Math.min(b.width, b.height))),
  images: page.images.length, kernels: [...page.querySelectorAll('td code')].map(e => e.textContent)})"></iframe>"""


def write_job(store, ranks, per_node):
    """Two steps an hour apart, in which the ranks go through 20 kernels each and one rank compiles each kernel."""
    chance, now, events = random.Random(1), datetime.now(timezone.utc) - timedelta(hours=2), []
    for kernel in range(40):
        name, cost = (f"solver.kernel_{kernel}", chance.uniform(0.2, 3)) if kernel else (NAME, 4)
        compiler = chance.randrange(ranks)
        for rank in range(ranks):
            event = {"time": now.isoformat(), "job": "81234", "node": f"nid{rank // per_node:05}", "rank": str(rank)}
            event.update(runtime="numba", name=name, key=str(kernel))
            loaded = {"kind": "hit", "waited": cost, "seconds": chance.uniform(0.01, 0.1), "saved": cost}
            events.append({**event, **({"kind": "compile", "seconds": cost} if rank == compiler else loaded)})
        now += timedelta(seconds=cost + (3600 if kernel == 19 else 0.3))
    store.mkdir(mode=0o700)
    (store / "v1").mkdir(mode=0o700)
    (store / "v1/journal").mkdir()
    (store / "v1/journal/0000000000000001.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))


@pytest.mark.long
@pytest.mark.parametrize(("ranks", "per_node"), [(8, 4), (1000, 64), (1000, 1)])
def test_the_report_is_readable(cluster, ranks, per_node):
    environments.debian("browser")
    write_job(cluster.store, ranks, per_node)
    cluster.jitonce("report", "-o", "report.html")
    (cluster.work / "frame.html").write_text(FRAME)
    # Chromium has no sandbox for root, and the pages are our own.
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking", "--window-size=1020,1400"]
    cluster.run_plain(*browser, "--screenshot=report.png", "report.html")
    dump = cluster.run_plain(*browser, "--allow-file-access-from-files", "--dump-dom", "frame.html").stdout
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", dump)[1]))
    assert (seen["overflow"], seen["clashes"], seen["images"]) == (0, 0, 0)
    assert seen["height"] < 1500
    assert seen["bars"] >= 40
    assert seen["thinnest"] >= 1
    assert seen["kernels"][0] == NAME
