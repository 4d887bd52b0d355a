"""Create the views of who did what and, on a server, the rules that keep labs to their own rows.

The rules bind every login but the tables' owner. `repo_core.privileges` says which statements a
login may try at all.
"""

from alembic import op

revision = "0004"
down_revision = "0003"

VIEWS = {
    "nr_named_run": """
        SELECT r.id, s.digest, r.lab_id, r.protocol_id, r.spelling_id,
               s.digest || '/' || l.name || '/' || p.name || '/' || r.replicate AS run,
               s.digest || '/' || l.name || '/' || p.name || '/' || r.ordinal AS also_named
        FROM nr_spelling s
        JOIN nr_run r ON r.spelling_id = s.id
        JOIN nr_lab l ON l.id = r.lab_id
        JOIN nr_protocol p ON p.id = r.protocol_id""",
    "retractions": """
        SELECT x.uuid AS retraction, u.uuid AS undoes, i.digest AS import,
               (SELECT run FROM nr_named_run WHERE id = coalesce(x.run_id, u.run_id)) AS run,
               l.name AS lab, x.reason, x.id IN (SELECT id FROM nr_standing_retraction) AS stands,
               x.created_by, x.created_at
        FROM nr_retraction x
        JOIN nr_lab l ON l.id = x.lab_id
        LEFT JOIN nr_retraction u ON u.id = x.undoes_id
        LEFT JOIN nr_import i ON i.id = coalesce(x.import_id, u.import_id)""",
    "nr_login_lab": """
        SELECT g.name AS login, g.role, l.name AS lab
        FROM nr_login g LEFT JOIN nr_lab l ON l.id = g.lab_id""",
    "events": """
        SELECT i.created_at, 'import' AS action, l.name AS lab, i.digest AS subject,
               i.source || ', ' || CAST(i.n_rows AS TEXT) || ' rows' AS detail,
               i.created_by, i.login
        FROM nr_import i JOIN nr_lab l ON l.id = i.lab_id
        UNION ALL
        SELECT x.created_at, CASE WHEN x.undoes IS NULL THEN 'retract' ELSE 'undo' END, x.lab,
               coalesce(x.import, x.run), x.reason, x.created_by, n.login
        FROM retractions x JOIN nr_retraction n ON n.uuid = x.retraction
        UNION ALL
        SELECT d.created_at, 'dataset create', g.lab, d.name, CAST(d.n_rows AS TEXT) || ' rows',
               d.created_by, d.login
        FROM nr_dataset d LEFT JOIN nr_login_lab g ON g.login = d.login
        UNION ALL
        SELECT h.created_at, 'search', coalesce(l.name, g.lab), h.name, '', h.created_by, h.login
        FROM nr_search h
        LEFT JOIN nr_lab l ON l.id = h.lab_id
        LEFT JOIN nr_login_lab g ON g.login = h.login
        UNION ALL
        SELECT v.created_at, v.action, g.lab, v.subject, v.detail, v.created_by, v.login
        FROM nr_event v LEFT JOIN nr_login_lab g ON g.login = v.login""",
    "writers": """
        SELECT 'spelling' AS kind, s.text AS name, l.name AS lab, i.digest AS import,
               i.created_by, i.created_at, i.login
        FROM nr_spelling s JOIN nr_import i ON i.id = s.import_id JOIN nr_lab l ON l.id = i.lab_id
        UNION ALL
        SELECT 'alias', n.name, l.name, i.digest, i.created_by, i.created_at, i.login
        FROM nr_alias n JOIN nr_import i ON i.id = n.import_id JOIN nr_lab l ON l.id = i.lab_id"""
    + "".join(
        f"""
        UNION ALL
        SELECT '{kind}', w.name, g.lab, NULL, w.created_by, w.created_at, w.login
        FROM nr_{kind} w LEFT JOIN nr_login_lab g ON g.login = w.login"""
        for kind in ("space", "metric", "task", "protocol")
    ),
}

CURATOR = "EXISTS (SELECT 1 FROM nr_login WHERE name = current_user AND role = 'curator')"
LAB = "(SELECT lab_id FROM nr_login WHERE name = current_user AND role = 'lab')"
ANY_LAB = f"{LAB} IS NOT NULL"
OURS = f"lab_id = {LAB}"
OURS_OR_SHARED = f"{ANY_LAB} AND (lab_id IS NULL OR {OURS})"
WE_WROTE = f"login IN (SELECT name FROM nr_login WHERE {OURS})"
OUR_IMPORT = f"import_id IN (SELECT id FROM nr_import WHERE {OURS})"
OUR_RUN = f"(SELECT lab_id FROM nr_run WHERE id = run_id) = {LAB}"
OUR_DATASET = f"dataset_id IN (SELECT id FROM nr_dataset WHERE {WE_WROTE})"
OUR_SEARCH = f"({OURS} OR lab_id IS NULL AND {WE_WROTE})"
OUR_UNUSED_SPACE = f"""{WE_WROTE}
    AND NOT EXISTS (SELECT 1 FROM nr_architecture WHERE space_id = nr_space.id)
    AND NOT EXISTS (SELECT 1 FROM nr_search WHERE space_id = nr_space.id)"""
UNFINISHED = "dataset_id NOT IN (SELECT dataset_id FROM nr_augmentation)"


def near(table: str) -> str:
    """Writers number on from the highest id, so none may use the numbers up."""
    return f"id < (SELECT coalesce(max(id), 0) FROM nr_{table}) + {1 << 36}"


# The rows that a lab may write. A curator may write any.
RULES = {
    "event": ANY_LAB,
    "space": OUR_UNUSED_SPACE,
    "operation": f"space_id IN (SELECT id FROM nr_space WHERE {OUR_UNUSED_SPACE})",
    "task": ANY_LAB,
    "protocol": OURS_OR_SHARED,
    "metric": ANY_LAB,
    "import": OURS,
    "coverage": OUR_IMPORT,
    "architecture": f"{ANY_LAB} AND {near('architecture')}",
    "spelling": f"{OUR_IMPORT} AND {near('spelling')}",
    "alias": OUR_IMPORT,
    "run": f"""{OURS} AND {near("run")}
        AND protocol_id IN (SELECT id FROM nr_protocol WHERE {OURS_OR_SHARED})""",
    "measurement": f"{OUR_IMPORT} AND {OUR_RUN} AND abs(value) < 'Infinity'",
    "curve": f"{OUR_IMPORT} AND {OUR_RUN}",
    "curve_shape": OUR_IMPORT,
    "retraction": f"""{OURS} AND (import_id IS NULL OR {OUR_IMPORT})
        AND (run_id IS NULL OR {OUR_RUN})
        AND (undoes_id IS NULL OR undoes_id IN (SELECT id FROM nr_retraction WHERE {OURS}))""",
    "dataset": WE_WROTE,
    # Once every position is taken, the dataset is frozen.
    "dataset_row": f"""{OUR_DATASET}
        AND position BETWEEN 0 AND (SELECT n_rows - 1 FROM nr_dataset WHERE id = dataset_id)""",
    "dataset_source": OUR_DATASET,
    "augmentation": OUR_DATASET,
    "operation_list": f"{OUR_DATASET} AND {UNFINISHED}",
    "encoding": f"{OUR_DATASET} AND {UNFINISHED}",
    "search": OUR_SEARCH,
    "proposal": f"search_id IN (SELECT id FROM nr_search WHERE {OUR_SEARCH})",
}
# Where that differs from the rows that it may change.
CHANGES = {"protocol": f"{OURS_OR_SHARED} AND definition IS NULL"}

# Shared rows are found by their hashes, so the server checks each hash against its row. A lab can
# still put a spelling of its own under a wrong key, but no other lab's import will find it there.
FUNCTIONS = {
    "nr_take_turns() RETURNS trigger": f"""
        BEGIN
            PERFORM pg_advisory_xact_lock({int.from_bytes(b"nasrepo")});
            RETURN NULL;
        END""",
    "nr_measures(edges text) RETURNS numeric[] IMMUTABLE": """
        DECLARE
            depths int[] := '[0:0]={0}';
            shortest int[] := '[0:0]={0}';
            paths numeric[] := '[0:0]={1}';
            a int;
            b int;
        BEGIN
            IF edges = '' THEN RETURN '{0,0,0,0}'; END IF;
            FOR i IN 1..length(edges) BY 3 LOOP
                a := ascii(substr(edges, i, 1)) - 48;
                b := ascii(substr(edges, i + 1, 1)) - 48;
                depths[b] := greatest(depths[b], depths[a] + 1);
                shortest[b] := least(shortest[b], shortest[a] + 1);
                paths[b] := coalesce(paths[b], 0)
                    + (ascii(substr(edges, i + 2, 1)) - 48) * paths[a];
            END LOOP;
            b := array_upper(depths, 1);
            SELECT max(n) INTO a
            FROM (SELECT count(d) AS n FROM unnest(depths) d GROUP BY d) levels;
            RETURN ARRAY[depths[b], a, shortest[b], least(paths[b], 9223372036854775807)];
        END""",
    "nr_check_architecture() RETURNS trigger": """
        BEGIN
            IF EXISTS (
                WITH named AS MATERIALIZED (
                    SELECT g.space_id, g.operations, sp.name || chr(10) || (
                        SELECT string_agg(coalesce(o.name, '?'), ',' ORDER BY i)
                        FROM generate_series(1, length(g.operations)) i
                        LEFT JOIN nr_operation o ON o.space_id = g.space_id
                         AND o.code = ascii(substr(g.operations, i, 1)) - 48) AS head
                    FROM (SELECT DISTINCT space_id, operations FROM added) g
                    JOIN nr_space sp ON sp.id = g.space_id)
                SELECT 1 FROM added a JOIN named USING (space_id, operations)
                WHERE (a.key, a.n_vertices, a.n_edges) IS DISTINCT FROM (
                    left(encode(sha256(convert_to(head || chr(10) || a.edges, 'UTF8')), 'hex'), 32),
                    length(a.operations), length(a.edges) / 3)
            ) OR EXISTS (
                SELECT 1 FROM (
                    SELECT DISTINCT edges, depth, width, shortest_path, n_paths FROM added OFFSET 0
                ) g
                WHERE nr_measures(edges) <> ARRAY[depth, width, shortest_path, n_paths]::numeric[]
            ) THEN
                RAISE check_violation USING MESSAGE = 'a key or a measure does not fit its graph';
            END IF;
            RETURN NULL;
        END""",
    "nr_check_spelling() RETURNS trigger": """
        BEGIN
            IF EXISTS (
                SELECT 1 FROM added s
                WHERE s.digest <> left(encode(sha256(convert_to((
                    SELECT sp.name FROM nr_architecture a JOIN nr_space sp ON sp.id = a.space_id
                    WHERE a.id = s.architecture_id) || chr(10) || s.text, 'UTF8')), 'hex'), 16)
            ) THEN
                RAISE check_violation USING MESSAGE = 'a digest does not fit its spelling';
            END IF;
            RETURN NULL;
        END""",
    # Only a table's owner may refresh its statistics, and a large import crawls without them.
    "nr_analyze(name text) RETURNS void SECURITY DEFINER": """
        BEGIN
            IF starts_with(name, 'nr_') THEN EXECUTE format('ANALYZE %I', name); END IF;
        END""",
}


def upgrade() -> None:
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")
    on_server = op.get_bind().dialect.name == "postgresql"
    is_bound = "row_security_active(CAST('nr_search' AS regclass))"
    own = f"NOT {is_bound} OR {CURATOR} OR {OUR_SEARCH}" if on_server else "true"
    op.execute(f"CREATE VIEW nr_own_search AS SELECT id FROM nr_search WHERE {own}")
    if on_server:
        create_functions()
        create_rules()


def create_functions() -> None:
    schema = op.get_bind().exec_driver_sql("SELECT quote_ident(current_schema())").scalar()
    for head, body in FUNCTIONS.items():
        # With pg_temp last, no login's temporary table can stand in for one of ours.
        op.execute(
            f"CREATE FUNCTION {head} LANGUAGE plpgsql SET search_path = {schema}, pg_temp "
            + "AS $$ {} $$".format(body.replace(":", r"\:"))
        )
    op.execute("REVOKE ALL ON FUNCTION nr_analyze FROM PUBLIC")
    for table in ("architecture", "spelling"):
        op.execute(
            f"""CREATE TRIGGER nr_check AFTER INSERT ON nr_{table} REFERENCING NEW TABLE AS added
                WHEN (row_security_active(CAST('nr_{table}' AS regclass)))
                EXECUTE FUNCTION nr_check_{table}()"""
        )


def create_rules() -> None:
    for table, rule in RULES.items():
        # A new space has no id yet to look up.
        added = ANY_LAB if table == "space" else rule
        changed = CHANGES.get(table, rule)
        op.execute(
            f"""ALTER TABLE nr_{table} ENABLE ROW LEVEL SECURITY;
                CREATE POLICY nr_read ON nr_{table} FOR SELECT USING (true);
                CREATE POLICY nr_add ON nr_{table} FOR INSERT WITH CHECK ({CURATOR} OR {added});
                CREATE POLICY nr_change ON nr_{table} FOR UPDATE
                    USING ({CURATOR} OR {changed}) WITH CHECK ({CURATOR} OR {rule});
                CREATE POLICY nr_remove ON nr_{table} FOR DELETE USING ({CURATOR} OR {rule});
                CREATE TRIGGER nr_turn BEFORE INSERT OR UPDATE OR DELETE ON nr_{table}
                    EXECUTE FUNCTION nr_take_turns()"""
        )
