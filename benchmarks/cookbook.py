"""The cookbook on all of NAS-Bench-101, beside loading the file with pandas and answering there."""

from collections.abc import Iterator
from functools import partial

from benchmarks.measuring import DATA, Figure, imported, side_by_side
from tests.support import cookbook

TABLE = DATA / "nasbench101.csv.gz"


def run() -> Iterator[Figure]:
    yield from measure(imported("nasbench101"), repeats=3)


def measure(repo, repeats: int) -> Iterator[Figure]:
    table = cookbook.load(TABLE)
    recipes = zip(cookbook.recipes().items(), cookbook.IN_PANDAS, strict=True)
    for number, ((question, recipe), answer) in enumerate(recipes):
        if not cookbook.agree(recipe(repo), answer(table)):
            raise RuntimeError(f"pandas answers otherwise: {question}")
        ours, theirs = side_by_side(
            partial(recipe, repo),
            lambda answer=answer: answer(cookbook.load(TABLE)),
            repeats=repeats,
        )
        ratio = (
            f"{theirs / ours:.0f}x faster"
            if number < cookbook.LOOK_UPS
            else f"{ours / theirs:.2f}x"
        )
        yield question, f"{ours:.3f} s, {ratio} (pandas: {theirs:.2f} s)"
