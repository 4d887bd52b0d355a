"""Create the views. Those named `nr_...` are internal."""

from alembic import op

revision = "0002"
down_revision = "0001"

VIEWS = {
    "nr_standing_retraction": """
        SELECT x.id, x.import_id, x.run_id
        FROM nr_retraction x
        WHERE x.undoes_id IS NULL
          AND NOT EXISTS (SELECT 1 FROM nr_retraction u WHERE u.undoes_id = x.id)""",
    "nr_retracted_import": """
        SELECT import_id FROM nr_standing_retraction WHERE import_id IS NOT NULL""",
    "nr_standing_measurement": """
        SELECT run_id, metric_id, import_id, value, tolerance, n_runs, source_row
        FROM nr_measurement
        WHERE import_id NOT IN (SELECT import_id FROM nr_retracted_import)
          AND run_id NOT IN (SELECT run_id FROM nr_standing_retraction WHERE run_id IS NOT NULL)""",
    # Of several imports that supply a value, the most precise one shows, in whatever order they
    # came. Divergence is derived for the same reason, and so that a correction clears it.
    "nr_result": """
        SELECT a.key, sp.name AS space, s.text AS spelling, l.name AS lab, t.name AS task,
               p.epochs, p.recipe, p.name AS protocol,
               s.digest || '/' || l.name || '/' || p.name || '/' || r.replicate AS run,
               r.seed, m.n_runs,
               CASE WHEN r.failure IS NOT NULL THEN 'failed'
                    WHEN EXISTS (
                        SELECT 1
                        FROM nr_standing_measurement d JOIN nr_metric k ON k.id = d.metric_id
                        WHERE d.run_id = r.id AND d.value <= 1.25 * t.chance
                          AND k.name IN ('valid_accuracy', 'test_accuracy')
                    ) THEN 'diverged'
                    ELSE 'completed' END AS status,
               e.name AS metric, e.unit, m.value, r.is_mean, r.failure,
               a.space_id, s.architecture_id, r.spelling_id, r.protocol_id, r.lab_id,
               m.run_id, m.metric_id, m.import_id
        FROM nr_architecture a
        JOIN nr_spelling s ON s.architecture_id = a.id
        JOIN nr_run r ON r.spelling_id = s.id
        JOIN nr_standing_measurement m ON m.run_id = r.id
        JOIN nr_space sp ON sp.id = a.space_id
        JOIN nr_lab l ON l.id = r.lab_id
        JOIN nr_protocol p ON p.id = r.protocol_id
        JOIN nr_task t ON t.id = p.task_id
        JOIN nr_metric e ON e.id = m.metric_id
        WHERE NOT EXISTS (
            SELECT 1 FROM nr_measurement o
            WHERE o.run_id = m.run_id AND o.metric_id = m.metric_id AND o.import_id <> m.import_id
              AND (o.tolerance, o.value, -coalesce(o.n_runs, 0), o.import_id)
                < (m.tolerance, m.value, -coalesce(m.n_runs, 0), m.import_id)
              AND o.import_id NOT IN (SELECT import_id FROM nr_retracted_import))""",
    "results": """
        SELECT key, space, spelling, lab, task, epochs, recipe, protocol, run, seed, n_runs,
               status, metric, unit, value, is_mean
        FROM nr_result""",
    "nr_standing_curve": """
        SELECT run_id, import_id, shape, points
        FROM nr_curve
        WHERE import_id NOT IN (SELECT import_id FROM nr_retracted_import)
          AND run_id NOT IN (SELECT run_id FROM nr_standing_retraction WHERE run_id IS NOT NULL)""",
    # Of several imports that supply a point, the earliest one that stands shows. Its date says
    # so in the same way in every repository; its id would not.
    "curves": """
        SELECT a.key, sp.name AS space, s.text AS spelling, l.name AS lab, t.name AS task,
               p.epochs, p.recipe, p.name AS protocol,
               s.digest || '/' || l.name || '/' || p.name || '/' || r.replicate AS run,
               r.seed, e.name AS metric, e.unit, h.epoch, CAST(j.value AS FLOAT8) AS value
        FROM nr_architecture a
        JOIN nr_spelling s ON s.architecture_id = a.id
        JOIN nr_run r ON r.spelling_id = s.id
        JOIN nr_space sp ON sp.id = a.space_id
        JOIN nr_lab l ON l.id = r.lab_id
        JOIN nr_protocol p ON p.id = r.protocol_id
        JOIN nr_task t ON t.id = p.task_id
        JOIN nr_standing_curve c ON c.run_id = r.id
        CROSS JOIN {points} CROSS JOIN nr_curve_shape h CROSS JOIN nr_metric e
        WHERE h.import_id = c.import_id AND h.shape = c.shape AND h.position = {position}
          AND e.id = h.metric_id AND j.value IS NOT NULL
          AND NOT EXISTS (
            SELECT 1 FROM nr_standing_curve o CROSS JOIN nr_curve_shape g
            WHERE o.run_id = c.run_id AND o.import_id <> c.import_id
              AND (SELECT created_at || digest FROM nr_import WHERE id = o.import_id)
                < (SELECT created_at || digest FROM nr_import WHERE id = c.import_id)
              AND g.import_id = o.import_id AND g.shape = o.shape
              AND g.metric_id = h.metric_id AND g.epoch = h.epoch)""",
    "architectures": """
        SELECT a.key, sp.name AS space, a.n_vertices, a.n_edges, a.n_edges > 0 AS connected
        FROM nr_architecture a JOIN nr_space sp ON sp.id = a.space_id""",
    # CROSS JOIN tells SQLite to keep the architecture in the outer loop.
    "vertices": """
        SELECT a.key, i.n AS position, o.name AS operation
        FROM nr_architecture a CROSS JOIN {up_to_n_vertices} CROSS JOIN nr_operation o
        WHERE i.n < a.n_vertices AND o.space_id = a.space_id
          AND o.code = {code}(substr(a.operations, i.n + 1, 1)) - 48""",
    "edges": """
        SELECT a.key,
               {code}(substr(a.edges, 3 * i.n + 1, 1)) - 48 AS source,
               {code}(substr(a.edges, 3 * i.n + 2, 1)) - 48 AS target,
               {code}(substr(a.edges, 3 * i.n + 3, 1)) - 48 AS multiplicity
        FROM nr_architecture a CROSS JOIN {up_to_n_edges}
        WHERE i.n < a.n_edges""",
    "spellings": """
        SELECT a.key, sp.name AS space, s.text AS spelling
        FROM nr_spelling s
        JOIN nr_architecture a ON a.id = s.architecture_id
        JOIN nr_space sp ON sp.id = a.space_id""",
    "aliases": """
        SELECT DISTINCT a.key, s.text AS spelling, n.scheme, n.name AS alias
        FROM nr_alias n
        JOIN nr_spelling s ON s.id = n.spelling_id
        JOIN nr_architecture a ON a.id = s.architecture_id
        WHERE n.import_id NOT IN (SELECT import_id FROM nr_retracted_import)""",
    "imports": """
        SELECT i.digest AS import, l.name AS lab, sp.name AS space, i.source, i.sha256, i.n_rows,
               i.licence, i.citation, i.created_by, i.created_at, i.mapping,
               i.id IN (SELECT import_id FROM nr_retracted_import) AS retracted, i.is_partial
        FROM nr_import i
        JOIN nr_lab l ON l.id = i.lab_id
        JOIN nr_space sp ON sp.id = i.space_id""",
    # The values behind a dataset's labels that no import supplies any longer.
    "nr_lost_source": """
        SELECT u.dataset_id, u.run_id
        FROM nr_dataset d CROSS JOIN nr_dataset_source u
        WHERE u.dataset_id = d.id
          AND (u.import_id IN (SELECT import_id FROM nr_retracted_import)
               OR u.run_id IN (SELECT run_id FROM nr_standing_retraction WHERE run_id IS NOT NULL))
          AND NOT EXISTS (
            SELECT 1 FROM nr_measurement m CROSS JOIN nr_standing_measurement o
            WHERE m.run_id = u.run_id AND m.metric_id = d.metric_id AND m.import_id = u.import_id
              AND o.run_id = m.run_id AND o.metric_id = m.metric_id
              AND abs(o.value - m.value)
                <= {greatest}(o.tolerance, m.tolerance) + 1e-12 * abs(m.value))""",
    "datasets": """
        SELECT d.name AS dataset, sp.name AS space, e.name AS metric, d.per, d.n_rows,
               g.n_encodings, d.hash, d.selection, d.created_by, d.created_at,
               CASE WHEN EXISTS (SELECT 1 FROM nr_standing_retraction) THEN (
                   SELECT count(DISTINCT CASE d.per WHEN 'spelling' THEN s.id
                                                    ELSE s.architecture_id END)
                   FROM nr_lost_source u CROSS JOIN nr_run r CROSS JOIN nr_spelling s
                   WHERE u.dataset_id = d.id AND r.id = u.run_id AND s.id = r.spelling_id
               ) ELSE 0 END AS n_retracted
        FROM nr_dataset d
        JOIN nr_space sp ON sp.id = d.space_id
        JOIN nr_metric e ON e.id = d.metric_id
        LEFT JOIN nr_augmentation g ON g.dataset_id = d.id""",
    "dataset_rows": """
        SELECT d.name AS dataset, a.key, s.text AS spelling, w.label
        FROM nr_dataset d
        JOIN nr_dataset_row w ON w.dataset_id = d.id
        JOIN nr_spelling s ON s.id = w.spelling_id
        JOIN nr_architecture a ON a.id = s.architecture_id""",
    "augmented_encodings": """
        SELECT d.name AS dataset, a.key, s.text AS spelling, c.permutation, c.adjacency,
               o.names AS operations, c.copies, w.label, c.cell
        FROM nr_dataset d
        JOIN nr_dataset_row w ON w.dataset_id = d.id
        JOIN nr_spelling s ON s.id = w.spelling_id
        JOIN nr_architecture a ON a.id = s.architecture_id
        JOIN nr_encoding c ON c.dataset_id = w.dataset_id AND c.position = w.position
        JOIN nr_operation_list o ON o.dataset_id = c.dataset_id AND o.number = c.operation_list""",
    "search_steps": """
        SELECT h.name AS search, p.step, p.spelling, p.key, p.status, p.score, p.value,
               e.name AS metric, e.higher_is_better,
               CASE WHEN e.higher_is_better THEN max(p.value) OVER so_far
                    ELSE min(p.value) OVER so_far END AS best,
               p.failure
        FROM nr_search h
        JOIN nr_proposal p ON p.search_id = h.id
        JOIN nr_metric e ON e.id = h.metric_id
        WINDOW so_far AS (PARTITION BY h.name ORDER BY p.step)""",
}

DIALECTS = {
    "sqlite": {
        "code": "unicode",
        "greatest": "max",
        "up_to_n_vertices": "nr_ordinal i",
        "up_to_n_edges": "nr_ordinal i",
        "points": "json_each(c.points) j",
        "position": "j.key",
    },
    "postgresql": {
        "code": "ascii",
        "greatest": "greatest",
        "up_to_n_vertices": "generate_series(0, a.n_vertices - 1) AS i (n)",
        "up_to_n_edges": "generate_series(0, a.n_edges - 1) AS i (n)",
        "points": "json_array_elements_text(CAST(c.points AS json)) "
        "WITH ORDINALITY AS j (value, n)",
        "position": "j.n - 1",
    },
}


def upgrade() -> None:
    words = DIALECTS[op.get_bind().dialect.name]
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query.format(**words)}")
