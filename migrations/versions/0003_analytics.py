"""Create the analytic views. CROSS JOIN fixes SQLite's loop order."""

from alembic import op

revision = "0003"
down_revision = "0002"

_SHAPE = "n_vertices, n_edges, depth, width, shortest_path, n_paths"
_LEADERS = 100
_COUNTED = "FROM nr_value v WHERE v.failure IS NULL AND v.counts"
_OVER_TWINS = """CASE WHEN NOT e.is_cost THEN avg(mean)
                      WHEN e.higher_is_better THEN max(mean) ELSE min(mean) END"""


def _exact(number: str, digits: int = 12) -> str:
    """Sums run in the order of local ids. Rounded, they tie and compare alike everywhere."""
    return f"CAST(round(CAST({number} AS NUMERIC), {digits}) AS FLOAT8)"


def _spread(count: str, total: str, squares: str, is_constant: str) -> str:
    deviation = f"sqrt(abs({squares} - {total} * {total} / {count}) / ({count} - 1))"
    return f"""CASE WHEN {count} = 1 THEN NULL WHEN {is_constant} THEN 0.0
                    ELSE {_exact(deviation, 9)} END"""


def _grouped_labels(lab: str) -> str:
    """PostgreSQL's form: the mean of each spelling's runs, then the mean of those."""
    names = f"key, space, task, protocol, {lab}metric"
    spread = _spread("sum(n)", "sum(total)", "sum(squares)", "min(low) = max(high)")
    return f"""
        SELECT {names.replace("key", "g.key")}, label, spread, runs, spellings, {_SHAPE}
        FROM (
            SELECT {names}, architecture_id,
                   CASE WHEN sum(n) = 1 THEN min(mean) ELSE {_exact(_OVER_TWINS)} END AS label,
                   {spread} AS spread, CAST(sum(n) AS BIGINT) AS runs, count(*) AS spellings
            FROM (
                SELECT {names}, architecture_id, metric_id, avg(value) AS mean, count(*) AS n,
                       sum(value) AS total, sum(value * value) AS squares,
                       min(value) AS low, max(value) AS high
                {_COUNTED} GROUP BY architecture_id, spelling_id, metric_id, {names}
            ) s JOIN nr_metric e ON e.id = s.metric_id
            GROUP BY architecture_id, {names}, e.is_cost, e.higher_is_better
        ) g LEFT JOIN nr_architecture a ON a.id = g.architecture_id"""


def _indexed_labels(lab: str) -> str:
    """SQLite's form. It sorts slowly, so the first run of each group stands for the group.

    One probe finds the first other run. `place` is then NULL for a lone run, whose value is its
    label, 1 for the first of several, and 0 for the rest.
    """
    own = "AND v.protocol_id = p.id AND v.metric_id = e.id" + " AND v.lab_id = l.id" * bool(lab)
    values = f"{_COUNTED} AND v.architecture_id = a.id {own}"
    means = f"""FROM (
        SELECT (SELECT avg(value) {_COUNTED} AND v.spelling_id = twin.id {own}) AS mean
        FROM nr_spelling twin WHERE twin.architecture_id = a.id LIMIT -1)"""
    spread = _spread("count(*)", "sum(value)", "sum(value * value)", "min(value) = max(value)")
    return f"""
        SELECT a.key, sp.name AS space, t.name AS task, p.name AS protocol,
               {lab and "l.name AS lab, "}e.name AS metric,
               iif(place.n IS NULL, m.value, (SELECT {_exact(_OVER_TWINS)} {means})) AS label,
               iif(place.n IS NULL, NULL, (SELECT {spread} {values})) AS spread,
               iif(place.n IS NULL, 1, (SELECT count(*) {values})) AS runs,
               iif(place.n IS NULL, 1, (SELECT count(mean) {means})) AS spellings, {_SHAPE}
        FROM nr_standing_measurement m
        JOIN nr_metric e ON e.id = m.metric_id
        JOIN nr_run r ON r.id = m.run_id {lab and "JOIN nr_lab l ON l.id = r.lab_id"}
        JOIN nr_protocol p ON p.id = r.protocol_id
        JOIN nr_task t ON t.id = p.task_id
        JOIN nr_spelling s ON s.id = r.spelling_id
        JOIN nr_architecture a ON a.id = s.architecture_id
        JOIN nr_space sp ON sp.id = a.space_id
        LEFT JOIN nr_ordinal place ON place.n = (
            SELECT (s.digest, r.lab_id, r.replicate) < (z.digest, u.lab_id, u.replicate)
            FROM nr_spelling z CROSS JOIN nr_run u CROSS JOIN nr_standing_measurement w
            WHERE z.architecture_id = a.id AND u.spelling_id = z.id AND u.protocol_id = p.id
              {lab and "AND u.lab_id = l.id"} AND u.id <> r.id AND u.failure IS NULL
              AND w.run_id = u.id AND w.metric_id = e.id
            ORDER BY z.digest, u.lab_id, u.replicate LIMIT 1)
        WHERE r.failure IS NULL AND place.n IS NOT 0
          AND (m.import_id NOT IN (SELECT import_id FROM nr_series WHERE n_imports > 1)
               OR m.import_id = (
                   SELECT import_id FROM nr_result WHERE run_id = r.id AND metric_id = e.id))"""


_BOARDS = """(
    SELECT DISTINCT sp.name AS space, p.name AS protocol, e.name AS metric,
           CASE WHEN e.higher_is_better THEN -1 ELSE 1 END AS sign
    FROM nr_series c
    JOIN nr_space sp ON sp.id = c.space_id
    JOIN nr_protocol p ON p.id = c.protocol_id
    JOIN nr_metric e ON e.id = c.metric_id)"""
_ON_BOARD = "l.space = b.space AND l.protocol = b.protocol AND l.metric = b.metric"
_BEST = f"FROM labels l WHERE {_ON_BOARD} ORDER BY b.sign * l.label, l.key LIMIT {_LEADERS}"
_PAIR = "space_id, metric_id, protocol_id, lab_id, other_protocol_id, other_lab_id, per"


def _centred_rank(column: str) -> str:
    """Twice a mid-rank's distance from the mean rank."""
    return f"""CAST(rank() OVER (PARTITION BY {_PAIR} ORDER BY {column})
                    - rank() OVER (PARTITION BY {_PAIR} ORDER BY {column} DESC) AS FLOAT8)"""


VIEWS = {
    # A stated mean does not count where the same lab's single runs are stored.
    "nr_value": """
        SELECT r.*, NOT r.is_mean OR NOT EXISTS (
            SELECT 1 FROM nr_run u JOIN nr_standing_measurement w ON w.run_id = u.id
            WHERE u.spelling_id = r.spelling_id AND u.protocol_id = r.protocol_id
              AND u.lab_id = r.lab_id AND NOT u.is_mean AND u.failure IS NULL
              AND w.metric_id = r.metric_id) AS counts
        FROM nr_result r""",
    "nr_series": """
        SELECT i.space_id, p.task_id, c.protocol_id, c.metric_id, i.lab_id, c.import_id,
               count(*) OVER (
                   PARTITION BY i.space_id, c.protocol_id, c.metric_id, i.lab_id) AS n_imports
        FROM nr_coverage c
        JOIN nr_import i ON i.id = c.import_id
        JOIN nr_protocol p ON p.id = c.protocol_id""",
    "structures": f"""
        SELECT a.key, sp.name AS space, {_SHAPE}
        FROM nr_architecture a JOIN nr_space sp ON sp.id = a.space_id""",
    "operation_counts": """
        SELECT a.key, sp.name AS space, o.name AS operation,
               a.n_vertices - length(replace(a.operations, {character}(o.code + 48), '')) AS uses
        FROM nr_architecture a CROSS JOIN nr_space sp CROSS JOIN nr_operation o
        WHERE sp.id = a.space_id AND o.space_id = a.space_id AND o.code > 2""",
    "labels": "{labels}",
    "lab_labels": "{lab_labels}",
    "leaderboard": f"""
        SELECT rank() OVER (PARTITION BY b.space, b.protocol, b.metric ORDER BY b.sign * l.label)
                   AS rank,
               l.key, b.space, l.task, b.protocol, b.metric, l.label, l.spread, l.runs, l.spellings
        FROM {_BOARDS} b CROSS JOIN {{best}}""",
    # Only the results that another lab can match are read.
    "lab_agreement": f"""
        WITH compared AS MATERIALIZED (
            SELECT space_id, task_id, metric_id FROM nr_series
            GROUP BY 1, 2, 3 HAVING min(lab_id) < max(lab_id)
        ), means AS MATERIALIZED (
            SELECT c.space_id, c.task_id, c.metric_id, v.protocol_id, v.lab_id, v.architecture_id,
                   v.spelling_id, {_exact("avg(v.value)")} AS mean
            FROM compared c CROSS JOIN nr_value v CROSS JOIN nr_protocol p
            WHERE v.space_id = c.space_id AND v.metric_id = c.metric_id AND p.id = v.protocol_id
              AND p.task_id = c.task_id AND v.failure IS NULL AND v.counts
            GROUP BY 1, 2, 3, 4, 5, 6, 7
        ), units AS MATERIALIZED (
            SELECT space_id, task_id, metric_id, protocol_id, lab_id, 'spelling' AS per,
                   spelling_id AS unit, mean
            FROM means
            UNION ALL
            SELECT space_id, task_id, metric_id, protocol_id, lab_id, 'architecture',
                   architecture_id, {_exact("avg(mean)")}
            FROM means JOIN nr_metric e ON e.id = metric_id WHERE NOT e.is_cost
            GROUP BY 1, 2, 3, 4, 5, 7
        ), ranks AS (
            SELECT {_PAIR}, ours - theirs AS gap,
                   {_centred_rank("ours")} AS x, {_centred_rank("theirs")} AS y
            FROM (
                SELECT a.space_id, a.metric_id, a.protocol_id, a.lab_id, a.per, a.mean AS ours,
                       b.protocol_id AS other_protocol_id, b.lab_id AS other_lab_id,
                       b.mean AS theirs
                FROM units a JOIN units b USING (per, unit, task_id, metric_id)
                WHERE a.lab_id < b.lab_id
            ) shared
        ), pairs AS (
            SELECT {_PAIR}, count(*) AS shared, avg(gap) AS gap,
                   sum(x * y) / nullif(sqrt(sum(x * x) * sum(y * y)), 0) AS spearman
            FROM ranks GROUP BY {_PAIR}
        )
        SELECT sp.name AS space, t.name AS task, e.name AS metric, l.name AS lab,
               p.name AS protocol, k.name AS other_lab, q.name AS other_protocol, per, shared,
               {_exact("(1 - 2 * flip.n) * gap", 9)} AS difference,
               CASE WHEN shared > 2 THEN {_exact("spearman", 9)} END AS spearman
        FROM pairs g CROSS JOIN (SELECT 0 AS n UNION ALL SELECT 1) flip
        JOIN nr_space sp ON sp.id = g.space_id
        JOIN nr_metric e ON e.id = g.metric_id
        JOIN nr_lab l ON l.id = CASE flip.n WHEN 0 THEN g.lab_id ELSE g.other_lab_id END
        JOIN nr_lab k ON k.id = CASE flip.n WHEN 1 THEN g.lab_id ELSE g.other_lab_id END
        JOIN nr_protocol p
          ON p.id = CASE flip.n WHEN 0 THEN g.protocol_id ELSE g.other_protocol_id END
        JOIN nr_protocol q
          ON q.id = CASE flip.n WHEN 1 THEN g.protocol_id ELSE g.other_protocol_id END
        JOIN nr_task t ON t.id = p.task_id""",
}

DIALECTS = {
    "sqlite": {
        "character": "char",
        "labels": _indexed_labels(""),
        "lab_labels": _indexed_labels("lab, "),
        # A subquery's ORDER BY cannot name the outer query's columns, but its results can.
        "best": f"""labels l WHERE {_ON_BOARD} AND l.key IN (
            SELECT key FROM (
                SELECT l.key, b.sign * l.label AS loss FROM labels l WHERE {_ON_BOARD}
                ORDER BY 2, 1 LIMIT {_LEADERS}))""",
    },
    "postgresql": {
        "character": "chr",
        "labels": _grouped_labels(""),
        "lab_labels": _grouped_labels("lab, "),
        "best": f"LATERAL (SELECT * {_BEST}) l",
    },
}


def upgrade() -> None:
    words = DIALECTS[op.get_bind().dialect.name]
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query.format(**words)}")
