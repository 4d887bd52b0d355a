"""Labs on one PostgreSQL server, each with its own login."""

import re
import subprocess
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import psycopg
import pytest

import nasrepo
from nasrepo import NasrepoError
from nasrepo.repo_core import protocols
from nasrepo.repo_core.db import tables
from tests.conftest import Shell
from tests.support.labs import SHARED, by_hand, fill, runs, views
from tests.support.samples import MACRO, A, B, C, write

ROLES = {"a": "lab", "b": "lab", "keeper": "curator", "guest": "reader"}
A_IMPORT = "(SELECT min(id) FROM nr_import WHERE login LIKE 'a\\_%')"
B_IMPORT = "(SELECT min(id) FROM nr_import WHERE login LIKE 'b\\_%')"
A_LAB, B_LAB = (f"(SELECT id FROM nr_lab WHERE name = '{name}')" for name in "ab")
A_RUN, B_RUN = (f"(SELECT min(id) FROM nr_run WHERE lab_id = {lab})" for lab in (A_LAB, B_LAB))
A_DATASET = "(SELECT id FROM nr_dataset WHERE name = 'of a')"
RETRACTION = (
    "INSERT INTO nr_retraction (uuid, lab_id, {}, reason, created_by, created_at) "
    "VALUES ('u', {}, {}, 'r', 'a', 'now')"
).format
IMPORT = (
    "INSERT INTO nr_import (digest, lab_id, space_id, source, sha256, mapping, n_rows, is_partial,"
    " created_by, created_at{}) VALUES ('{}', {}, 1, '', '', '', 0, false, 'a', 'now'{})"
).format


def with_logins(server):
    """A repository with a login for each of ROLES; roles are the server's, hence the suffix."""
    url = server()
    name, admin = url.rpartition("/")[2], nasrepo.open(url)
    found = SimpleNamespace(url={"admin": url}, login={}, admin=admin)
    for each, role in ROLES.items():
        login = found.login[each] = f"{each}_{name}"
        admin.add_lab(each, login=login, role=role, password=f"secret-{each}")
        found.url[each] = server.url(name, f"{login}:secret-{each}")
        setattr(found, each, nasrepo.open(found.url[each]))
    return found


@pytest.fixture
def empty(new_postgres_database):
    return with_logins(new_postgres_database)


@pytest.fixture(scope="module")
def shared(new_postgres_database):
    """Both labs have done all that a lab does. Tests leave it as it is."""
    found = with_logins(new_postgres_database)
    found.main = fill(found.a, "a")
    fill(found.b, "b", 1)
    for lab, repo in (("a", found.a), ("b", found.b)):
        repo.retract(runs(repo, f"lab = '{lab}' AND task = 'cifar100'")[0], reason="own")
        repo.search(f"by {lab}", oracle=f"dataset:of {lab}", budget=2, strategy="random")
    found.b.create_dataset("tiny", metric="params", space="nasbench101", lab="a", sample=2)
    found.b.augment("tiny")
    return found


def everything(repo):
    return views(repo, [*tables.metadata.tables])


def test_labs_do_their_own_work_and_everybody_reads_it(shared, lite):
    for lab, seed in (("a", 0), ("b", 1)):
        fill(lite, lab, seed)
    names = ["architectures", "vertices", "edges", "aliases", "dataset_rows"]
    assert set(views(lite, names)["vertices"]) == set(views(shared.guest, names)["vertices"])
    public = shared.admin.sql("SELECT viewname FROM pg_views WHERE schemaname = 'public'")
    for view in public["viewname"]:
        shared.guest.sql(f"SELECT * FROM {view} LIMIT 1")
    assert shared.guest.verify().is_empty()
    assert len(shared.a.sql("SELECT * FROM augmented_encodings")) > 2

    log = shared.guest.log(lab="b")
    assert set(log["login"]) == {shared.login["b"]}
    assert set(log["action"]) == {"import", "retract", "dataset create", "search"}
    writers = shared.guest.sql("SELECT kind, name, lab, login FROM writers")
    for kind, name in (("space", "macro"), ("metric", "robustness"), ("spelling", B)):
        assert writers.filter(kind=kind, name=name).rows() == [(kind, name, "a", shared.login["a"])]
    assert set(writers.filter(kind="alias", name="net-0")["lab"]) == {"a", "b"}


def test_commands_refuse_to_act_for_another_lab(shared, lite):
    before, shell = everything(shared.admin), Shell(shared.url["b"])
    file = write("arch,params", f"{C},5000")
    lite.import_table(file, lab="a", task="t")
    Path("macro.toml").write_text(MACRO.read_text().replace('name = "macro"', 'name = "Macro"'))
    for line in (
        f"import {file} --lab a --task t",
        f"import {file} --lab newcomer --task t",
        f"retract {shared.main} --reason mine",
        f"retract '{runs(shared.b, 'lab = chr(97)')[0]}' --reason mine",
        f"pull {lite.location}",
    ):
        assert "writes only for the lab 'b'" in shell.error(line)
    assert "no other import" in shell.error(
        f"import {file} --lab b --task t --replaces {shared.main}"
    )
    assert "its own lab's rows" in shell.error("augment 'of a'")
    for line in (
        "lab add c",
        f"lab remove {shared.login['a']}",
        f"lab password {shared.login['a']}",
    ):
        assert "Only the administrator" in Shell(shared.url["keeper"]).error(line)
        assert "Only the administrator" in shell.error(line)
    guest = Shell(shared.url["guest"])
    assert "is read-only" in guest.error(f"import {file} --lab guest --task t")
    assert "permission denied" in guest.error("metric add m --unit s --better lower")
    assert everything(shared.admin) == before
    assert not list(Path().glob("*.pgpass"))


def test_the_database_refuses_it_too(shared, new_postgres_database):
    """Through psql, which stops at nothing: each statement fails or finds no row."""
    attempts = [
        *(f"DELETE FROM {name}" for name in tables.metadata.tables if name != "nr_proposal"),
        "DELETE FROM nr_proposal WHERE search_id = 1",
        "DELETE FROM nr_standing_measurement",
        "TRUNCATE nr_measurement",
        "DROP VIEW results",
        "ALTER TABLE nr_run DISABLE ROW LEVEL SECURITY",
        f"SET ROLE {shared.login['a']}",
        "UPDATE nr_login SET role = 'curator'",
        "UPDATE nr_lab SET name = name || '2'",
        "UPDATE nr_measurement SET value = 0",
        "UPDATE nr_spelling SET text = ''",
        "UPDATE nr_dataset_row SET label = 0",
        "UPDATE nr_retraction SET reason = ''",
        "UPDATE nr_space SET definition = ''",
        "UPDATE nr_protocol SET definition = '' WHERE recipe = 'tiny'",
        "UPDATE nr_search SET settings = '' WHERE name = 'by a'",
        "UPDATE nr_proposal SET value = 0 WHERE search_id = 1",
        "UPDATE nr_proposal SET search_id = 1, step = step + 9, key = key || 'x'",
        f"UPDATE nr_dataset SET selection = '' WHERE id = {A_DATASET}",
        f"UPDATE nr_run SET seed = 5 WHERE lab_id = {A_LAB}",
        f"UPDATE nr_run SET lab_id = {A_LAB}",
        f"UPDATE nr_import SET licence = 'none' WHERE lab_id = {A_LAB}",
        "INSERT INTO nr_lab (name) VALUES ('c')",
        IMPORT("", "d", A_LAB, ""),
        IMPORT(", login", "d", B_LAB, f", '{shared.login['a']}'"),
        RETRACTION("import_id", A_LAB, A_IMPORT),
        RETRACTION("import_id", B_LAB, A_IMPORT),
        RETRACTION("import_id", A_LAB, B_IMPORT),
        RETRACTION("run_id", B_LAB, A_RUN),
        RETRACTION("import_id, run_id", B_LAB, f"{B_IMPORT}, {A_RUN}"),
        RETRACTION("undoes_id", B_LAB, 1),
        f"INSERT INTO nr_measurement VALUES ({A_RUN}, 9, {B_IMPORT}, 1, 0, 1, 1)",
        f"INSERT INTO nr_measurement VALUES ({B_RUN}, 9, {A_IMPORT}, 1, 0, 1, 1)",
        f"INSERT INTO nr_measurement VALUES ({B_RUN}, 9, {B_IMPORT}, 'NaN', 0, 1, 1)",
        f"INSERT INTO nr_curve VALUES ({A_RUN}, {B_IMPORT}, 0, '[1]')",
        f"INSERT INTO nr_coverage VALUES ({A_IMPORT}, 1, 9)",
        f"INSERT INTO nr_alias VALUES (3, 'name', 'x', {A_IMPORT})",
        f"INSERT INTO nr_run VALUES (9999, 3, 1, {A_LAB}, 'x', NULL, NULL, false)",
        f"INSERT INTO nr_run VALUES (9999, 3, 2, {B_LAB}, 'x', NULL, NULL, false)",  # a's protocol
        f"INSERT INTO nr_run VALUES ({2**63 - 1}, 3, 1, {B_LAB}, 'x', NULL, NULL, false)",
        f"INSERT INTO nr_dataset_row VALUES ({A_DATASET}, 99, 3, 1)",
        f"INSERT INTO nr_dataset_row VALUES ({A_DATASET} + 1, 99, 3, 1)",  # its own is frozen too
        f"INSERT INTO nr_augmentation VALUES ({A_DATASET}, 0, 1, 1)",
        "INSERT INTO nr_operation VALUES (1, 99, 'x')",
    ]
    before = everything(shared.admin)
    psql = [new_postgres_database.programs / "psql", "-X", "-v", "VERBOSITY=sqlstate"]
    done = subprocess.run(
        [*psql, shared.url["b"]],
        input=";\n".join(attempts),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    answers = dict(zip(attempts, done.stdout.splitlines(), strict=True))
    refusals = ("ERROR:  42501", "UPDATE 0", "DELETE 0")  # 42501: insufficient privilege
    assert {asked: said for asked, said in answers.items() if not said.endswith(refusals)} == {}
    assert everything(shared.admin) == before


def test_a_false_key_cannot_mislabel_another_labs_import(empty, lite):
    empty.b.import_table(write("arch,params", f"{A},1000"), lab="b", task="t")
    lite.import_table(write("arch,params", f"{B},2000", f"{C},3000"), lab="a", task="t")
    columns = "key, operations, edges, n_vertices, n_edges, depth, width, shortest_path, n_paths"
    true, other = lite.sql(
        f"""SELECT digest, {columns} FROM nr_architecture a
            JOIN nr_spelling s ON s.architecture_id = a.id ORDER BY a.id"""
    ).rows()

    def architecture(*row):
        return f"INSERT INTO nr_architecture (id, space_id, {columns}) VALUES {(90, 2, *row)}"

    def spelling(architecture, text):
        return f"INSERT INTO nr_spelling VALUES (90, {architecture}, '{true[0]}', '{text}', 1)"

    for statements in (
        [architecture(true[1], *other[2:])],
        [architecture(*true[1:-1], 77)],
        [architecture(*true[1:]), spelling(90, C)],
    ):
        with pytest.raises(psycopg.errors.CheckViolation, match="does not fit"):
            by_hand(empty.url["b"], *statements)
    by_hand(empty.url["b"], spelling(3, B))  # under the key of A

    empty.a.import_table("results.csv", lab="a", task="t")
    assert views(empty.a, ["results"])["results"][1:] != []
    assert empty.a.sql("SELECT * FROM results WHERE lab = 'a' ORDER BY value").equals(
        lite.sql("SELECT * FROM results ORDER BY value")
    )
    assert empty.a.show(B).key == nasrepo.key(B)
    (problem,) = empty.guest.verify().rows()
    assert (problem[1], problem[3]) == (B, empty.login["b"])
    empty.keeper.retract(re.search(r"import (\w+)", problem[2])[1], reason="a false key")
    assert empty.guest.verify().is_empty()


SIGNED = "created_by, created_at"


def false_rows(digest):
    """Each takes a name that the lab `a` will need."""
    return [
        f"INSERT INTO nr_task (name, chance, {SIGNED}) VALUES ('easy', 1, '', '')",
        f"INSERT INTO nr_protocol (name, task_id, {SIGNED}) "
        "SELECT 't/1/r', id, '', '' FROM nr_task WHERE name = 'other'",
        f"INSERT INTO nr_metric (name, unit, higher_is_better, is_cost, {SIGNED}) "
        "VALUES ('latency@phone', 's', true, false, '', '')",
        IMPORT("", digest, B_LAB, ""),
    ]


def test_no_login_takes_a_name_with_a_false_definition(empty):
    empty.b.import_table(write("arch,params", f"{A},5000"), lab="b", task="other")
    others = [
        f"INSERT INTO nr_task (name, chance, {SIGNED}) VALUES ('cifar10', NULL, '', '')",
        f"INSERT INTO nr_protocol (name, task_id, lab_id, {SIGNED}) "
        f"SELECT 'other/-/-@a', id, {B_LAB}, '', '' FROM nr_task",
    ]
    for login in ("b", "keeper"):
        for statement in (*false_rows("0123456789abcdef"), *others):
            with pytest.raises(psycopg.errors.CheckViolation, match="does not fit its name"):
                by_hand(empty.url[login], statement)


def test_every_true_definition_is_let_in(empty):
    tasks = [*protocols._TASKS, "a/b@c#%"]
    rows = pl.DataFrame({"arch": A, "task": tasks, "energy@x": 2.0, "latency@x": 2.0})
    lab = 'Z\u00fcrich "\\" \U0001f600 %/@'
    for epochs, recipe in ((None, None), (5, None), (None, "r/@"), (5, "r/@")):
        summary = empty.keeper.import_table(rows, lab=lab, epochs=epochs, recipe=recipe)
        assert summary.runs_added == len(tasks)


def test_another_labs_search_cannot_be_changed(empty):
    empty.a.create_search("s", space="nasbench201", task="t", lab="a", strategy="random")
    empty.a.ask("s", 2)
    for change in (empty.b.cancel, partial(empty.b.cancel, again=True), empty.b.ask):
        with pytest.raises(NasrepoError, match="The search 's' is another lab's"):
            change("s")
    assert len(empty.keeper.cancel("s")) == 2
    assert empty.a.searches()["failed"].item() == 2


def test_false_definitions_are_not_relied_on_and_can_be_removed(empty, lite):
    """As an earlier release let a lab store them."""
    file = write("arch,latency@phone", f"{A},5")
    digest = lite.import_table(file, lab="a", task="taken").id
    empty.b.import_table(write("arch,params", f"{A},5000", name="b.csv"), lab="b", task="other")
    own = MACRO.read_text().replace('"macro"', '"nasbench201"').replace("'", "''")
    guarded = ("task", "protocol", "metric", "import")
    by_hand(empty.url["admin"], *(f"DROP TRIGGER nr_check ON nr_{table}" for table in guarded))
    by_hand(
        empty.url["b"],
        f"INSERT INTO nr_space (name, definition, {SIGNED}) VALUES ('x', '{own}', '', '')",
        *false_rows(digest),
    )
    for options, row in (
        ({"task": "taken"}, f"import {digest}"),
        ({"task": "easy"}, "task easy"),
        ({"task": "t", "epochs": 1, "recipe": "r"}, "protocol t/1/r"),
        ({"task": "t"}, "metric latency@phone"),
    ):
        with pytest.raises(NasrepoError, match=f"The {row} is stored .* {empty.login['b']} wrote"):
            empty.a.import_table(file, lab="a", **options)
    assert (
        empty.a.import_table(write("arch,params", f"{A},5000"), lab="a", task="t").runs_added == 1
    )
    assert empty.a.verify()["written_by"].to_list() == [empty.login["b"]] * 5

    for table, name in zip(guarded, ("easy", "t/1/r", "latency@phone", digest), strict=True):
        column = "digest" if table == "import" else "name"
        assert by_hand(empty.url["admin"], f"DELETE FROM nr_{table} WHERE {column} = '{name}'") == 1
    file = write("arch,latency@phone", f"{A},5")
    assert empty.a.import_table(file, lab="a", task="t", epochs=1, recipe="r").runs_added == 1
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        by_hand(empty.url["admin"], "DELETE FROM nr_coverage", "DELETE FROM nr_protocol")


def test_a_curator_pulls_for_all_and_a_lab_for_itself(empty, lite):
    for seed, lab in enumerate("abc"):
        main = fill(lite, lab, seed)
    lite.retract([main, *runs(lite, "lab = 'a' AND value = 0.7")], reason="doubtful")
    assert empty.a.pull(lite, lab="a").imports == 4
    assert empty.keeper.pull(lite).imports == 8
    assert views(empty.guest) == views(lite)
    lite.create_dataset("of all", metric="params", **SHARED)
    assert str(empty.b.pull(lite)) == "1 dataset"
    pulls = empty.guest.log().filter(action="pull")
    assert pulls["login"].to_list() == [empty.login[each] for each in ("b", "keeper", "a")]


def test_an_unused_space_is_its_labs_to_redefine(empty):
    def define(repo, operation):
        repo.add_space(write('name = "s"', 'kind = "chain"', f'operations = ["{operation}"]'))

    define(empty.a, "conv")
    define(empty.b, "conv")
    with pytest.raises(NasrepoError, match="another lab's"):
        define(empty.b, "pool")
    define(empty.a, "pool")
    assert empty.b.space("s").operations == ("pool",)
