"""The `log.txt` of DARTS's scripts: a retraining's curves, or the genotypes of a search."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nasrepo.importers.native import genotypes
from nasrepo.importers.native.base import File, Reader, Run, StatedProtocol
from nasrepo.importers.native.checked_numbers import (
    epoch_count,
    last,
    millions,
    series,
    text,
    whole,
)
from nasrepo.importers.native.spellings import fingerprint
from nasrepo.importers.units import Accuracies
from nasrepo.repo_core.errors import SpellingError, quote
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.metrics import COUNT, FRACTION
from nasrepo.repo_core.protocols import Protocol
from nasrepo.repo_core.spaces import get_space

NAME = "log.txt"
MAX_LINE = 1 << 16
_STAMP = r"^[0-9][0-9/:,. -]*(?:[AP]M )?"
_LINE = re.compile(
    _STAMP + r"(?:(?P<key>args|genotype|param size) = (?P<rest>.*)"
    r"|[Ee]poch:? (?P<epoch>[0-9]{1,9}) lr .*"
    r"|(?P<part>[Tt]rain|[Vv]alid)_acc(?P<top1>_top1)?\b:? (?P<accuracy>.*))"
    r"|.*?(?P<printed>Genotype\(normal.*\))"
)
_MARK = re.compile(_STAMP.encode() + rb"(args = Namespace|genotype = Genotype)\(", re.MULTILINE)
# What does not bear on the result, or is recorded elsewhere.
_NOT_RECIPE = {"arch", "data", "epochs", "gpu", "model_path", "report_freq", "save", "seed"}
_NOT_RECIPE |= {"data_dir", "tmp_data_dir", "workers", "note"}


def readers(file: File) -> Iterator[Reader]:
    if (log := file.path / NAME).is_file():
        file = replace(file, name=str(log), path=log)
    elif not _MARK.search(file.head):
        return
    args = next(
        (_arguments(file, line["rest"]) for line in _lines(file) if line["key"] == "args"), {}
    )
    if "arch" not in args:
        unread = ["the supernet's accuracies"]
        yield Reader(file, "DARTS search log", "darts", _search, unread=unread)
        return
    cell, members, aliases = _genotype(file, text(args["arch"]))
    yield Reader(
        *(file, "DARTS training log", "darts", partial(_training, args, cell, aliases)),
        members=members,
        rounding={FRACTION: 5e-9, COUNT: 0.5},
    )


def _lines(file: File) -> Iterator[re.Match[str]]:
    with file.path.open(encoding="utf-8", errors="replace") as stream:
        for number, line in enumerate(iter(partial(stream.readline, MAX_LINE), ""), 1):
            file.place = f"line {number:,}"
            if len(line) == MAX_LINE:
                raise file.error(f"it is longer than the limit of {MAX_LINE:,} characters")
            if "\0" in line:
                raise file.error("it is damaged (it is not text)")
            if match := _LINE.fullmatch(line.rstrip()):
                # DARTS prints six decimals and ends the line.
                if not line.endswith("\n") and not re.search(r"(\.[0-9]{6}|\))$", line):
                    raise file.error("the log is cut short")
                yield match


def _arguments(file: File, namespace: str) -> dict[str, Any]:
    match genotypes.parse(file, namespace, f"{file.place}, args, ").body:
        case [ast.Expr(ast.Call(keywords=keywords))]:
            return {
                str(each.arg): each.value.value
                if isinstance(each.value, ast.Constant)
                else ast.unparse(each.value)
                for each in keywords
            }
    raise file.error("args is not a Namespace")


def _genotype(file: File, name: str) -> tuple[str, list[Path], dict[str, str]]:
    """The cell that was trained, the files that say so, and its name if that is surely its own."""
    place, folder, printed = file.place, file.path.parent, _printed(file)
    # DARTS copies its scripts into each experiment's folder, so that copy is the one that ran.
    candidates = [folder / "scripts" / "genotypes.py"]
    candidates += [path for path in file.companions if path.suffix == ".py"]
    for path in (each for each in [*candidates, folder / "genotypes.py"] if each.is_file()):
        if definition := genotypes.definitions(file, path).get(name):
            if printed is None or _are_one_spelling(printed, definition.text):
                return definition.text, [file.path, path], {"name": name}
            file.remark(
                f"{path} defines {quote(name)} as another genotype than the log prints. The run is "
                "stored under the printed one, without that name."
            )
            return printed, [], {}
    if printed is not None:
        return printed, [], {"name": name}
    file.place = place
    raise file.error(
        f"the log names its genotype only as {quote(name)}. Import it together with the "
        "genotypes.py that defines this name"
    )


def _printed(file: File) -> str | None:
    """The genotype that a training's log prints, if it does."""
    texts = (
        line["rest"] if line["key"] == "genotype" else line["printed"] for line in _lines(file)
    )
    first = None
    for each in filter(None, texts):
        first = first or each
        if not _are_one_spelling(first, each):
            raise file.error("it prints a second genotype, so it is unclear which was trained")
    return first


def _are_one_spelling(first: str, second: str) -> bool:
    try:
        return first == second or len(set(get_space("darts").parse([first, second]).spellings)) == 1
    except SpellingError:
        return False


def _search(file: File) -> Iterator[Run]:
    """Read a search's genotypes. Its `valid_acc` lines are the supernet's, not theirs."""
    return (Run(line["rest"]) for line in _lines(file) if line["key"] == "genotype")


def _training(
    args: dict[str, Any], cell: str, aliases: dict[str, str], file: File
) -> Iterator[Run]:
    accuracies: dict[str, list[float]] = {"train": [], "valid": []}
    params, started, epoch, on_imagenet = None, False, -1, False
    for line in _lines(file):
        if line["key"] == "args":
            if started:
                raise file.error("a second training starts here. Give each a file of its own")
            started = True
        elif line["key"] == "param size":  # millions of parameters, whatever `MB` suggests
            params = millions(float(line["rest"].removesuffix("MB")))
        elif line["epoch"]:
            epoch = int(line["epoch"])
        elif line["part"]:
            earlier = accuracies[line["part"].lower()]
            if len(earlier) != epoch:
                raise file.error("an epoch before this line is missing or repeated")
            earlier.append(float(line["accuracy"].split(",")[0]))
            on_imagenet |= bool(line["top1"])
    epochs = epoch_count(args["epochs"])
    if len(accuracies["valid"]) != epochs:
        raise file.error(
            f"the log ends after {len(accuracies['valid'])} of {epochs} epochs, so it is cut short "
            "or the training has not finished"
        )
    stated = args.get("dataset") or args.get("set") or (args.get("cifar100") and "cifar100")
    task = text(stated or file.settings.task or ("imagenet" if on_imagenet else "cifar10"))
    cells, channels = (whole(args[name], name) for name in ("layers", "init_channels"))
    rest = fingerprint({name: args[name] for name in args.keys() - _NOT_RECIPE})
    setup = StatedProtocol(
        task, epochs, file.settings.recipe or f"darts-{cells}cells-{channels}channels-{rest}"
    )
    seed = whole(args["seed"], "the seed") if "seed" in args else None
    # The scripts evaluate on the test set, and call that `valid_acc`.
    curves = {
        metric: _as_fractions(file, metric, setup, series(accuracies[part]))
        for metric, part in (("test_accuracy", "valid"), ("train_accuracy", "train"))
    }
    test = curves["test_accuracy"]
    values = {
        "test_accuracy": last(test),
        "best_test_accuracy": np.fmax.reduce(test),
        "train_accuracy": last(curves["train_accuracy"]),
        "params": params,
    }
    has_failed = not np.isfinite(last(test))
    yield Run(cell, setup, values, curves, seed=seed, aliases=aliases, has_failed=has_failed)


def _as_fractions(file: File, metric: str, setup: StatedProtocol, written: Array) -> Array:
    """Convert accuracies to fractions. DARTS prints percent, but some forks print fractions."""
    accuracies = Accuracies(metric, is_curve=True)
    accuracies.add(Protocol.of("", *setup), written[np.isfinite(written)])
    if accuracies.largest > 1 or accuracies.is_diverged_as_percent:
        return written / 100
    if accuracies.largest and accuracies.evident_unit is None:
        raise file.error(
            f"no {metric} is over 1, so they may be percent or fractions. Import the run from a "
            "table, whose unit --unit can state"
        )
    if accuracies.largest:
        file.remark("Its accuracies are read as fractions.")
    return written
