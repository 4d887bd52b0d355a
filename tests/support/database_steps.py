"""Counting a database's work, which unlike its seconds is the same on every machine."""

import json
import sqlite3
from collections import Counter
from contextlib import contextmanager

from sqlalchemy import Engine, Pool, event

_GRAIN = 20
_EXPLAIN_ALL = """LOAD 'auto_explain'; SET auto_explain.log_min_duration = 0;
    SET auto_explain.log_analyze = on; SET auto_explain.log_timing = off;
    SET auto_explain.log_buffers = on; SET auto_explain.log_nested_statements = on;
    SET auto_explain.log_format = json; SET auto_explain.log_level = notice"""


def _rows(node):
    removed = sum(count for name, count in node.items() if name.startswith("Rows Removed"))
    own = (node["Actual Rows"] + removed + 1) * node["Actual Loops"]
    return own + sum(map(_rows, node.get("Plans", ())))


@contextmanager
def counted():
    """By statement: SQLite's instructions, or the rows and pages that PostgreSQL's plans touch."""
    steps, running = Counter(), [""]

    def tick():
        steps[running[0]] += _GRAIN

    def explained(notice):
        if "plan:" in notice.message_primary:
            found = json.loads(notice.message_primary.partition("plan:")[2])
            pages = found["Plan"]["Local Hit Blocks"] + found["Plan"]["Shared Hit Blocks"]
            steps[running[0]] += _rows(found["Plan"]) + pages

    def connected(raw, _record):
        if isinstance(raw, sqlite3.Connection):
            raw.set_progress_handler(tick, _GRAIN)
        else:
            raw.execute(_EXPLAIN_ALL)
            raw.commit()
            raw.add_notice_handler(explained)

    def started(_connection, _cursor, statement, *_):
        running[0] = " ".join(statement.split())[:200]

    listeners = [(Pool, "connect", connected), (Engine, "before_cursor_execute", started)]
    for listener in listeners:
        event.listen(*listener)
    try:
        yield steps
    finally:
        for listener in listeners:
            event.remove(*listener)
