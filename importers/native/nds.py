"""The cell families of Network Design Spaces: a JSON file a sweep, with errors in percent."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from nasrepo.importers.native.base import File, Reader, Run, StatedProtocol
from nasrepo.importers.native.checked_numbers import epoch_count, last, number, series, whole
from nasrepo.importers.native.memory import load_json
from nasrepo.importers.native.spellings import genotype

CITATION = "Radosavovic et al., On Network Design Spaces for Visual Recognition, 2019"
NOT_CELLS = "ResNet, ResNeXt and Vanilla networks have no cells, and are left out."
_CELL_SWEEP = re.compile(r"(DARTS|ENAS|PNAS|NASNet|Amoeba)(_[\w-]+)?\.json")


def readers(file: File) -> Iterator[Reader]:
    if file.path.is_dir():
        paths = sorted(path for path in file.path.iterdir() if _CELL_SWEEP.fullmatch(path.name))
        sweeps = [replace(file, name=str(path), path=path, remarks=[]) for path in paths]
    elif file.head.startswith(b"PK") and b"nds_data/" in file.head[:100]:
        raise file.error("this is NDS's archive. Unpack it, and import the folder nds_data")
    else:
        marked = file.head.lstrip()[:1] in (b"[", b"{") and b'"test_ep_top1"' in file.head
        sweeps = [file] if marked else []
    for sweep in sweeps:
        yield Reader(sweep, "NDS sweep", "darts", _rows, CITATION)


def recipe(net: Mapping[str, Any], learning_rate: Any, weight_decay: Any) -> str:
    """Name a run's recipe. It includes width and depth, since those vary within a sweep."""
    width, depth = (whole(net[name], name) for name in ("width", "depth"))
    name = f"nds-w{width}-d{depth}-lr{number(learning_rate)}-wd{number(weight_decay)}"
    drop = number(net.get("drop_prob") or 0)
    return name + ("-aux" if net.get("aux") else "") + (f"-drop{drop}" if drop else "")


def _rows(file: File) -> Iterator[Run]:
    content = load_json(file, file.path)
    groups = (
        {"": content}
        if isinstance(content, list)
        else {f"{n} ": content[n] for n in ("top", "mid")}
    )
    # Only the file's name tells the task.
    on_imagenet = re.search(r"_in($|[\W_])", file.path.stem)
    task = file.settings.task or ("imagenet" if on_imagenet else "cifar10")
    for group, runs in groups.items():
        for done, run in enumerate(runs):
            file.place = f"{group}run {done + 1:,}"
            file.progress("Reading", done, len(runs))
            net, optim = run["net"], run["optim"]
            if "block_type" in net and not net.get("genotype"):
                file.remark(NOT_CELLS)
                continue
            epochs = epoch_count(optim["max_ep"])
            curves = {
                "train_accuracy": (100 - series(run["train_ep_top1"])) / 100,
                "test_accuracy": (100 - series(run["test_ep_top1"])) / 100,
                "train_loss": series(run["train_ep_loss"]),
            }
            if len(curves["test_accuracy"]) != epochs:
                raise file.error(f"it has {len(curves['test_accuracy'])} of its {epochs} epochs")
            values = {metric: last(points) for metric, points in curves.items()} | {
                "best_test_accuracy": (100 - number(run["min_test_top1"])) / 100,
                "params": run["params"],
                "flops": run["flops"],
                "iteration_time": run["iter_time"],
            }
            setup = StatedProtocol(task, epochs, recipe(net, optim["base_lr"], optim["wd"]))
            seed = whole(run["rng_seed"], "rng_seed")
            yield Run(genotype(net["genotype"]), setup, values, curves, seed=seed)
