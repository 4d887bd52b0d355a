"""PINAT's `nasbench201_dict.npy`: a pickled dict of 200-epoch means, to two decimals."""

import io
from collections.abc import Iterator
from tokenize import TokenError

from numpy.lib import format as npy

from nasrepo.importers.native import pickle_files
from nasrepo.importers.native.base import File, Reader, Run
from nasrepo.importers.native.checked_numbers import percent, text, whole
from nasrepo.importers.native.spellings import NASBENCH201_CITATION, nasbench201_setup
from nasrepo.repo_core.files.pickles import unpickle
from nasrepo.repo_core.metrics import FRACTION
from nasrepo.repo_core.spaces.nasbench201 import EDGES, OPERATIONS, spell_genes

# By dataset: the start of its keys, and their ends. CIFAR-10's come from two trainings.
_KEYS = {
    "cifar10-valid": ("cifar10", ("valid",)),
    "cifar10": ("cifar10", ("train", "test")),
    "cifar100": ("cifar100", ("train", "valid", "test")),
    "imagenet16-120": ("imagenet16", ("train", "valid", "test")),
}


def readers(file: File) -> Iterator[Reader]:
    if file.head.startswith(npy.MAGIC_PREFIX):
        yield Reader(
            *(file, "PINAT extract", "nasbench201", _rows, NASBENCH201_CITATION),
            summary="mean",
            n_runs=None,
            rounding={FRACTION: 0.00005},
        )
    elif file.head.startswith(b"PK") and file.path.suffix == ".npz":
        raise file.error(
            "a file of arrays, such as PINAT's train_samples.npz, names no cells. Import "
            "nasbench.hdf5, whose rows it counts"
        )


def _rows(file: File) -> Iterator[Run]:
    content = pickle_files.content(file)
    stream, file.place = io.BytesIO(content), "in its header"
    try:
        if npy.read_magic(stream) != (1, 0) or not npy.read_array_header_1_0(stream)[2].hasobject:
            raise file.error("it holds an array, not the dict of PINAT's nasbench201_dict.npy")
    except (SyntaxError, TokenError):
        raise file.error("it is damaged") from None
    file.place = "after its header"
    (entries,), _ = unpickle(content, stream.tell())
    for index, entry in file.entries(entries):
        genes = [whole(each, "an operation", 0, len(OPERATIONS) - 1) for each in entry["operation"]]
        whole(len(genes), "the number of operations", len(EDGES), len(EDGES))
        cell, aliases = spell_genes(genes), {"arch_index": text(index)}
        if text(entry.get("arch", cell)).strip() != cell:
            raise file.error("`arch` and `operation` describe different cells")
        for dataset, (start, ends) in _KEYS.items():
            values = {f"{end}_accuracy": percent(entry[f"{start}_{end}"]) for end in ends}
            # The script that made the file keeps five characters, so 100.00 became 0.
            if values.get("train_accuracy") == 0:
                values["train_accuracy"] = percent(None)
            yield Run(cell, nasbench201_setup(dataset, 200), values, aliases=aliases)
