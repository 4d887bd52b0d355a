"""Spellings as rows of genes, each of which takes one of a few values."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

MAX_ENUMERATED = 1 << 22


def shuffled_genes(
    choices: Sequence[int], rng: np.random.Generator, batch_size: int
) -> Iterator[list[list[int]]]:
    """Every combination once if they are few, and otherwise random ones without end."""
    if prod(choices) > MAX_ENUMERATED:
        while True:
            yield rng.integers(choices, size=(batch_size, len(choices))).tolist()
    order, places = rng.permutation(prod(choices)), np.cumprod([1, *choices[:-1]])
    for at in range(0, len(order), batch_size):
        yield (order[at : at + batch_size, None] // places % choices).tolist()


def another(value: int, choices: int, rng: np.random.Generator) -> int:
    """A value below `choices` other than `value`, if there is one."""
    return int(value + rng.integers(1, max(choices, 2))) % choices
