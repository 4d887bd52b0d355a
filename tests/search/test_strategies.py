"""One conformance suite over all strategies, and the parts that they share."""

from itertools import combinations, islice

import numpy as np
import pytest

from nasrepo.repo_core.graphs.identity import identify
from nasrepo.repo_core.metrics import Metrics
from nasrepo.repo_core.progress import silent
from nasrepo.repo_core.spaces import SPACES, restore_space
from nasrepo.search.pareto import Rays, front, hypervolume
from nasrepo.search.pool import Limit, Pool
from nasrepo.search.strategies import STRATEGIES, genetic, proposals, two_stage
from nasrepo.search.strategies.base import Objective, Situation
from tests.support.samples import OWN_SPACES

ALL = SPACES | {name: restore_space(name, text) for name, text in OWN_SPACES.items()}
ACCURACY, PARAMS = (Objective(Metrics().get(name)) for name in ("valid_accuracy", "params"))


@pytest.fixture(autouse=True)
def few_generations(monkeypatch):
    for name in ("genetic_algorithm", "nsga2"):
        whole = getattr(genetic, name)
        short = lambda *rest, whole=whole: whole.func(whole.args[0], 3, *rest)  # noqa: E731
        monkeypatch.setattr(two_stage, name, short)


def quality(space, spellings):
    """Made up: how often the space's last operation is used, and a little for each edge."""
    graphs = identify(space, spellings).graphs
    chosen = "sep_conv_5x5" if space.name == "darts" else space.operations[-1].lower()
    last = [chosen in name.lower() for name in space.vocabulary]
    return np.array(last)[graphs.operations].sum(axis=1) + 0.01 * graphs.n_edges


def situation(space, count=40, limits=(), objectives=(ACCURACY,), **others):
    pool = Pool(space, None, limits)
    cells = pool.draw(count + 3, (), np.random.default_rng(0))
    known, pending = cells.spellings[:count], cells.spellings[count:]
    labels = np.column_stack([quality(space, known), -space.parameters(known)])[
        :, : len(objectives)
    ]
    return Situation(pool, objectives, known, labels, pending, set(cells.keys), 5, **others)


def first(count, name, given, seed=0):
    return list(islice(proposals(STRATEGIES[name], given, np.random.default_rng(seed)), count))


@pytest.mark.parametrize("space", ALL)
@pytest.mark.parametrize("name", STRATEGIES)
def test_proposals_are_new_valid_and_better_than_chance(name, space):
    given = situation(ALL[space], model="auto")
    keys, spellings, _ = zip(*first(5, name, given), strict=True)
    assert list(keys) == identify(ALL[space], spellings).keys
    assert len(set(keys) - given.taken) == 5
    assert quality(ALL[space], spellings).mean() > given.labels.mean()


@pytest.mark.parametrize("name", STRATEGIES)
def test_seeds_limits_and_several_objectives(name):
    space = SPACES["nasbench101"]
    limits = [Limit("params", space.parameters, 4e6)]
    given = situation(space, limits=limits, objectives=(ACCURACY, PARAMS), model="giaug-linear")
    found = first(4, name, given)
    assert found == first(4, name, given) != first(4, name, given, seed=1)
    assert space.parameters([each.spelling for each in found]).max() <= 4e6


@pytest.mark.parametrize("count", [0, 1, 12])
@pytest.mark.parametrize("name", STRATEGIES)
def test_a_tiny_space_is_used_up_without_a_repeat(name, count):
    text = 'name = "tiny"\nkind = "vertices"\noperations = ["a", "b", "c"]\nmax_vertices = 4'
    given = situation(restore_space("tiny", text), count, model="auto")
    keys = [each.key for each in first(1000, name, given)]
    assert len(keys) == len(set(keys) - given.taken) == 91 - count - 3


def test_a_batch_is_more_diverse_than_the_top_scores():
    space = SPACES["nasbench201"]
    given = situation(space, 12)
    model = given.fit("auto", given.labels[:, 0], np.random.default_rng(0), is_cost=False)
    everything = given.pool.draw(5000, given.taken, np.random.default_rng(0))
    greedy = everything[np.argsort(-model.predict(everything.candidates))[:8]]
    batch = identify(space, [each.spelling for each in first(8, "bayes", given)])
    ours, theirs = (np.linalg.slogdet(model.covariance(c.candidates))[1] for c in (batch, greedy))
    assert ours > theirs


def test_a_limit_that_chance_never_meets_is_climbed_to():
    space = SPACES["darts"]
    assert space.parameters(next(space.shuffled(np.random.default_rng(0), 2000))).min() > 1.5e6
    pool = Pool(space, None, [Limit("params", space.parameters, 1.5e6)])
    found = pool.draw(5, (), np.random.default_rng(0))
    assert len(found) == 5
    assert space.parameters(found.spellings).max() <= 1.5e6


@pytest.mark.parametrize("evolve", [genetic.genetic_algorithm, genetic.nsga2])
def test_evolution_climbs(evolve):
    space, rng = SPACES["nasbench201"], np.random.default_rng(0)
    founders = next(space.shuffled(rng, 20))
    last = evolve(space, founders, lambda cells: space.parameters(cells)[:, None], rng, silent)
    assert last[0].count("nor_conv_3x3") == 6


@pytest.mark.parametrize("objectives", [1, 2, 3])
def test_fronts_and_hypervolumes_against_inclusion_and_exclusion(objectives):
    points = np.random.default_rng(objectives).random((9, objectives))
    parts = (part for size in range(1, 10) for part in combinations(points, size))
    volume = sum((-1) ** (len(part) + 1) * np.min(part, axis=0).prod() for part in parts)
    assert hypervolume(points, np.zeros(objectives)) == pytest.approx(volume)
    beaten = (points[:, None] < points).all(axis=2).any(axis=1)
    assert sorted(front(points)) == np.flatnonzero(~beaten).tolist()
    reach = Rays(points).reach(points)
    assert reach[~beaten].max(axis=0) == pytest.approx(reach.max(axis=0))
