"""nauty's canonical order of a coloured graph, here or in a worker with a time limit.

The worker runs this file by its path, so it imports nothing from the project.
"""

import faulthandler
import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence

import pynauty

Problem = tuple[Sequence[Sequence[int]], Sequence[int]]
"""Edges (source, target, multiplicity), and which vertices share the colour of the one before."""


def nauty_order(edges: Sequence[Sequence[int]], ties: Sequence[int]) -> list[int]:
    """The canonical order of a graph that is sorted by colour."""
    # Padding stays out, so that a key does not depend on the batch's width.
    size = max(target for _, target, _ in edges) + 1
    classes: list[set[int]] = []
    for vertex in range(size):
        if not ties[vertex]:
            classes.append(set())
        classes[-1].add(vertex)

    # nauty drops parallel arcs: a vertex coloured by their number stands in for them.
    neighbours, bundles, total = defaultdict(list), defaultdict(set), size
    for source, target, count in edges:
        if count == 1:
            neighbours[source].append(target)
        else:
            neighbours[total] = [source, target]
            bundles[count].add(total)
            total += 1
    classes += [bundles[count] for count in sorted(bundles)]
    graph = pynauty.Graph(total, adjacency_dict=neighbours, vertex_coloring=classes)
    return [*pynauty.canon_label(graph)[:size], *range(size, len(ties))]


def orders_in_worker(problems: Sequence[Problem], seconds_each: float) -> list[list[int]]:
    """The orders up to the first that takes too long. nauty cannot be interrupted, only ended."""
    # -P keeps this folder off the worker's path, where encodings.py would hide Python's own.
    done = subprocess.run(
        [sys.executable, "-P", __file__, str(seconds_each)],
        input=json.dumps(problems),
        capture_output=True,
        text=True,
    )
    if done.returncode and "Timeout" not in done.stderr:
        raise OSError(f"The worker that labels large graphs failed: {done.stderr[-300:]}")
    return list(map(json.loads, done.stdout.splitlines()))


def _serve(seconds_each: float) -> None:
    for edges, ties in json.load(sys.stdin):
        # The watchdog is a C thread, so it fires while nauty holds the interpreter.
        faulthandler.dump_traceback_later(seconds_each, exit=True)
        order = nauty_order(edges, ties)
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.write(f"{order}\n")
        sys.stdout.flush()


if __name__ == "__main__":
    _serve(float(sys.argv[1]))
