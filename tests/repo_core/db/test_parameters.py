"""`:name` in users' queries."""

import numpy as np
import pytest

from nasrepo import NasrepoError, NotFoundError


def test_values_are_bound_and_stay_values(filled):
    query = (
        "SELECT count(*) FROM results WHERE task = :task AND metric = :metric AND value > :least"
    )
    bound = {"task": "cifar10", "metric": "params", "least": np.float32(0), "unused": 1}
    assert filled.sql(query, bound).item() == 300
    assert filled.sql(query, bound | {"task": "x' OR 1 = 1 --"}).item() == 0
    row = filled.sql(
        "SELECT :a AS a, :b + :b AS b, :c AS c", {"a": "é%s", "b": np.int8(2), "c": None}
    )
    assert row.rows() == [("é%s", 4, None)]


def test_a_list_fills_in(filled):
    keys = filled.top(3, metric="valid_accuracy")["key"]
    query = "SELECT key FROM architectures WHERE key IN (:keys) AND space = :space ORDER BY key"
    for given in (keys, keys.to_list(), set(keys), keys.to_numpy()):
        assert filled.sql(query, {"keys": given, "space": "nasbench201"})["key"].equals(keys.sort())


def test_other_colons_and_percent_signs_are_left_alone(filled):
    query = """SELECT ':no it''s :not' AS ":neither", :yes AS yes, 7 % 4 AS rest -- :nor
               /* :this */ WHERE 'a' LIKE '%'"""
    assert filled.sql(query, {"yes": 1}).rows() == [(":no it's :not", 1, 3)]
    if "://" in filled.location:
        query = r"SELECT :n::int + 1, $$ :a $$, E'\' :b'"
        assert filled.sql(query, {"n": "4"}).rows() == [(5, " :a ", "' :b")]


def test_bad_parameters(filled):
    with pytest.raises(NotFoundError, match=r"no parameter 'task'.*Did you mean 'tasks'"):
        filled.sql("SELECT :task", {"tasks": "a"})
    for given, cause in (
        (["a"], "by name"),
        ({"a": []}, "empty list"),
        ({"a": {"b": 1}}, "not a number or text"),
        ({"a": 10**30}, "too large"),
    ):
        with pytest.raises(NasrepoError, match=cause):
            filled.sql("SELECT :a", given)
    with pytest.raises(NasrepoError, match="read-only"):
        filled.sql("DELETE FROM nr_lab WHERE name = :a", {"a": "a"})
