"""A Python function as a search's oracle."""

import os
import threading

import numpy as np
import pytest

import nasrepo
from nasrepo import NasrepoError, OracleError
from nasrepo.repo_core.store import Store
from tests.support.samples import MACRO, values

WHERE = {"space": "nasbench201", "task": "mine", "lab": "a", "epochs": 3, "strategy": "random"}


def accuracy(trial):
    return 0.5 + 0.05 * trial.spelling.count("conv")


def test_each_answer_is_a_run_and_a_resumed_search_repeats_none(repo):
    trials = []

    def train(trial):
        trials.append(trial)
        return accuracy(trial)

    repo.search("s", oracle=train, budget=4, seed=7, **WHERE)
    found = repo.search("s", oracle=train, budget=6, seed=7, **WHERE)
    assert [(each.step, each.spelling, each.key) for each in trials] == found.steps[
        "step", "spelling", "key"
    ].rows()
    assert {(t.seed, t.epochs, t.task, t.space) for t in trials} == {(7, 3, "mine", "nasbench201")}
    assert values(repo) == sorted(map(accuracy, trials))
    assert found.value == max(map(accuracy, trials))


def test_a_dict_may_hold_curves_arrays_and_anything_else(lite):
    def train(trial):
        curve = np.array([50, 60, 75], np.float32)
        return {"valid_accuracy": curve, "params": np.int64(5000), "net": threading.Lock()}

    lite.search("s", oracle=train, budget=1, **WHERE)
    assert (values(lite), values(lite, "params")) == ([0.75], [5000])
    assert lite.sql("SELECT value FROM curves ORDER BY epoch")["value"].to_list() == [
        0.5,
        0.6,
        0.75,
    ]


def test_a_tensor_is_a_number(lite):
    torch = pytest.importorskip("torch")
    found = lite.search("s", oracle=lambda trial: torch.tensor(0.75), budget=1, **WHERE)
    assert found.value == 0.75


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (lambda: 1 / 0, "raised ZeroDivisionError (test_function_oracle.py, line"),
        (lambda: None, "returned 'None', not a number or a dict"),
        (lambda: (0.9, 0.8), "not a number or a dict"),
        (lambda: True, "not a number or a dict"),
        (lambda: float("nan"), "function's answer is unusable: its valid_accuracy is nan"),
        (lambda: {"acc": 0.9}, "it has no valid_accuracy, only acc"),
        (lambda: {"valid_accuracy": [0.5, 0.6]}, "curve has 2 epochs, not the protocol's 3"),
    ],
)
def test_a_bad_answer_fails_its_step_alone(lite, second, cause):
    found = lite.search("s", oracle=lambda t: second() if t.step == 2 else 0.7, budget=3, **WHERE)
    assert found.steps["status"].to_list() == ["told", "failed", "told"]
    assert cause in found.steps["failure"][1]


def test_a_bug_stops_the_search_with_its_traceback_and_loses_no_budget(lite):
    with pytest.raises(OracleError, match="same call resumes") as stopped:
        lite.search("s", oracle=lambda trial: trial.spelin, budget=7, **WHERE)
    assert isinstance(stopped.value.__cause__, AttributeError)
    found = lite.search("s", oracle=accuracy, budget=7, **WHERE)
    assert found.steps["status"].to_list() == ["told"] * 7


def test_an_answer_outlives_a_failed_write(lite, monkeypatch):
    calls = []

    def train(trial):
        calls.append(trial.step)
        return 0.7

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Store, "record", interrupt)
        lite.search("s", oracle=train, budget=2, **WHERE)
    lite.search("s", oracle=train, budget=2, **WHERE)
    assert calls == [1, 2]


def test_a_unit_in_doubt_is_stated_with_a_keyword(lite):
    def train(trial):
        return {"valid_accuracy": 0.7, "params": 3.5}

    with pytest.raises(OracleError, match=r'`units=\{"params": "millions"\}`'):
        lite.search("s", oracle=train, budget=1, **WHERE)
    lite.search("s", oracle=train, budget=1, units={"params": "millions"}, **WHERE)
    assert values(lite, "params") == [3_500_000]


def test_workers_run_a_closure_in_other_processes(lite):
    here = os.getpid()
    found = lite.search(
        "s", oracle=lambda t: 0.9 if os.getpid() != here else 0.6, budget=4, workers=2, **WHERE
    )
    assert found.steps["value"].to_list() == [0.9] * 4


def test_a_space_is_passed_as_its_file(lite):
    found = lite.search("s", oracle=lambda t: 0.7, budget=2, **WHERE | {"space": MACRO})
    assert nasrepo.open(lite.location).show(found.key).space == "macro"


def generator(trial):
    yield 0.5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"oracle": generator}, "The oracle yields"),
        ({"oracle": lambda: 0.5}, "must take one argument"),
        ({"oracle": 5}, "'5' is not an oracle"),
        ({"oracle": accuracy, "timeout": 10}, "Leave out `timeout=`"),
        ({"oracle": accuracy, "device": "cpu"}, "Leave out `device=`"),
        ({"oracle": lambda t, lock=threading.Lock(): 1, "workers": 2}, "cannot be sent"),  # noqa: B008
    ],
)
def test_a_bad_oracle_is_refused_before_anything_is_stored(lite, options, cause):
    with pytest.raises(NasrepoError, match=cause):
        lite.search("s", budget=2, **WHERE, **options)
    assert not os.path.exists(lite.location)  # noqa: PTH110
