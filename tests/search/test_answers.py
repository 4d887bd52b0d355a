"""What a lab's script prints, and what is stored of it."""

import json
import socket
import sys
from pathlib import Path

import pytest

import nasrepo
from nasrepo import NasrepoError
from nasrepo.repo_core.metrics import Metrics
from nasrepo.search.answers import is_answer_field
from nasrepo.search.script_output import last_answer
from tests.support.samples import values

EARLY = '{"epoch": 1, "valid_accuracy": 0.31}\n'
SCRIPT = """import json, sys
step = json.load(sys.stdin)["step"]
print(step, file=open("trained", "a"))
answers = json.load(open("answers.json"))
print(answers[min(step, len(answers)) - 1].replace("ARGUMENTS", " ".join(sys.argv)))
"""


def search(repo, *answers, task="cifar10", arguments="", **options):
    Path("script.py").write_text(SCRIPT)
    texts = [each if isinstance(each, str) else json.dumps(each) for each in answers]
    Path("answers.json").write_text(json.dumps(texts))
    return repo.search(
        "s",
        oracle=f"command:{sys.executable} -S script.py {arguments}",
        **{"space": "nasbench201", "lab": "a", "strategy": "random", "budget": len(answers)},
        task=task,
        **options,
    )


def trained():
    return sorted(map(int, Path("trained").read_text().split()))


def read(output):
    return last_answer(output, lambda name: is_answer_field(Metrics(), name))


@pytest.mark.parametrize(
    "output",
    [
        EARLY + "0.93",
        EARLY + "0.93\nsaved the weights\n",
        EARLY + '100%|###| 200/200\r{"valid_accuracy": 0.93}',
        EARLY + '100%|###| 200/200 [00:01<00:00, 5it/s]{"valid_accuracy": 0.93}',
        EARLY + "100%|###| 200/200 [00:01<00:00, 5it/s]0.93",
        EARLY + '\x1b[2K\x1b[32m{"valid_accuracy": 0.93}\x1b[0m\r\n',
        EARLY + '  Result: {"valid_accuracy": 0.93}',
        EARLY + "{'valid_accuracy': np.float64(0.93), 'valid_loss': nan}",
        EARLY + "{'seed': 1,\n 'valid_accuracy': 0.93,\n 'x': 2}",
        EARLY + json.dumps({"valid_accuracy": 0.93, "log": [{"value": 1}, 2]}, indent=2) + "\nbye",
        EARLY + json.dumps({"valid_accuracy": 0.93, "valid_loss": [2, 1]}, indent=0),
        EARLY + "tensor(0.9300, device='cuda:0')",
        EARLY + "np.float64(0.93)",
        EARLY + "\r10/10 [======] - 1s0.93",
        EARLY + '{"result": {"valid_accuracy": 0.93}}',
        EARLY.strip() + '{"valid_accuracy": 0.93}',
        '{"valid_accuracy": 0.93}\n42\nElapsed seconds:\n42.5',
        '{"valid_accuracy": 0.93}\nFinal accuracy: 93.0%\nbest val acc 0.95',
        "{'lr': 0.1}\n0.93",
        '{"valid_accuracy": 0.93}\n{"event": "exit"}\n{not json}\nDone in 12 s',
        '12\n{"valid_accuracy": 0.93}',
    ],
)
def test_the_last_answer_wins(output):
    answer = read(output)
    assert answer.get("valid_accuracy", answer.get("value")) == 0.93


def test_no_earlier_answer_stands_in_for_a_broken_one():
    with pytest.raises(ValueError, match="tensor"):
        read(EARLY + "{'valid_accuracy': tensor(0.93)}")
    assert read(EARLY + '{"status": "pruned"}')["status"] == "pruned"
    for ending in ("Final accuracy: 0.93", '{"val_acc": 0.93}'):
        with pytest.raises(ValueError, match=r"0\.93"):
            read(EARLY + ending)
    assert read("epoch 3 done") is None
    assert read("93") == {"value": 93}


@pytest.mark.parametrize(
    "answer",
    [
        {"valid_accuracy": 0.4, "state": "PRUNED"},
        {"valid_accuracy": 0.4, "status": "crashed"},
        {"valid_accuracy": 0.4, "epochs": 3},
        {"valid_accuracy": 0.4, "epoch": 3},
        {"valid_accuracy": 0.4, "num_epochs": "3"},
        {"valid_accuracy": 0.4, "dataset": "CIFAR-100"},
        {"valid_accuracy": [0.2, 0.3, 0.4]},
        {"valid_accuracy": float("inf")},
        {"valid_accuracy": 10**400},
    ],
)
def test_an_unfinished_training_is_no_result(lite, answer):
    found = search(lite, answer, {"valid_accuracy": 0.3, "epoch": 9}, epochs=10, recipe="r")
    assert found.steps["status", "value"].rows() == [("failed", None), ("told", 0.3)]
    assert lite.top(metric="valid_accuracy")["value"].to_list() == [0.3]


def test_many_pruned_trainings_do_not_stop_a_search(lite):
    found = search(lite, *[{"value": 0.2, "status": "pruned"}] * 6, "0.9")
    assert (found.value, trained()) == (0.9, list(range(1, 8)))


def test_an_error_rate(lite):
    assert search(lite, {"val_error": 7.5, "test_error": "8%"}).value == 0.925
    assert values(lite, "test_accuracy") == [0.92]


def test_later_answers_settle_a_diverged_first_one(repo):
    found = search(repo, "0.83", "40.5", "0.5", task="imagenet16")
    assert (found.steps["value"].to_list(), trained()) == ([0.0083, 0.405, 0.005], [1, 2, 3])


def test_an_answer_in_doubt_is_kept_until_its_unit_is_stated(lite):
    answers = [{"valid_accuracy": 0.85, "test_accuracy": 84.7, "params": 3.3}] * 4
    with pytest.raises(NasrepoError, match=r"0\.85.*84\.7.*3\.3.*params.: .millions"):
        search(lite, *answers, workers=2)
    assert lite.sql("SELECT count(*) FROM results").item() == 0
    units = {"valid_accuracy": "fraction", "test_accuracy": "percent", "params": "millions"}
    search(lite, *answers, units=units)
    assert [values(lite, name) for name in units] == [[0.85] * 4, [0.847] * 4, [3.3e6] * 4]
    assert trained() == [1, 2, 3, 4]
    assert search(lite, *answers, answers[0]).steps["value"].to_list() == [0.85] * 5


def test_a_stated_unit_corrects_the_answers_that_were_guessed(repo):
    answers = {"valid_accuracy": [0.5, 0.83]}, "40.5", "41"
    with pytest.raises(NasrepoError, match=r"earlier answers were taken for fraction.*units="):
        search(repo, *answers, task="mine")
    found = search(repo, *answers, task="mine", units={"valid_accuracy": "percent"})
    assert (found.steps["value"].to_list(), trained()) == ([0.0083, 0.405, 0.41], [1, 2, 3])
    assert sorted(repo.sql("SELECT value FROM curves")["value"]) == [0.005, 0.0083]
    assert repo.verify().is_empty()


def test_a_stated_unit_corrects_earlier_costs_and_an_earlier_statement(lite):
    answers = [{"valid_accuracy": 0.93, "latency@gpu": each} for each in (0.12, 0.02)]
    with pytest.raises(NasrepoError, match='"latency@gpu": "s"'):
        search(lite, *answers, units={"valid_accuracy": "percent"})
    search(lite, *answers, units={"valid_accuracy": "fraction", "latency@gpu": "s"})
    assert (values(lite), values(lite, "latency@gpu")) == ([0.93, 0.93], [20, 120])
    assert trained() == [1, 2]


def test_a_stated_unit_leaves_answers_of_evident_unit_alone(lite):
    with pytest.raises(NasrepoError, match="units="):
        search(lite, "0.91", "92.5")
    search(lite, "0.91", "92.5", units={"valid_accuracy": "percent"})
    assert values(lite) == [0.91, 0.925]


def test_nothing_private_is_stored_or_travels(lite):
    token, host = "sk-0123456789abcdef", socket.gethostname()
    echo = {"valid_accuracy": 0.9, "argv": "ARGUMENTS", "note": "on the secret cluster"}
    search(lite, echo, f"usage: ARGUMENTS at {host}, secret", arguments=f"--key={token}")
    stored = Path(lite.location).read_bytes()
    assert token.encode() not in stored
    assert host not in str(lite.sql("SELECT * FROM nr_run, nr_proposal, nr_search").rows())

    lite.export("out.bundle")
    for number, source in enumerate(("out.bundle", lite)):
        (theirs := nasrepo.open(f"{number}.db")).pull(source)
        assert b"secret" not in Path(theirs.location).read_bytes()
        failures = theirs.sql("SELECT failure FROM nr_run ORDER BY id")["failure"].to_list()
        assert failures == [None, "the command printed no JSON answer"]


def test_a_curve_that_skips_epochs_gives_only_its_last_value(lite):
    assert search(lite, {"valid_accuracy": [0.5, 0.9], "epochs": 10}, epochs=10).value == 0.9
    assert lite.sql("SELECT count(*) FROM curves").item() == 0
