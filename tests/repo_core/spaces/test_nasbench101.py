"""All of the real NAS-Bench-101. One file holds these tests, so that it is imported once."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import kendalltau

from nasrepo.predictors.auto import ensemble
from nasrepo.predictors.base import Training
from nasrepo.repo_core.graphs.identity import candidates_of
from nasrepo.repo_core.progress import silent
from tests.support.samples import CHAIN, CHAIN_HASH


def test_its_import(nasbench101):
    assert nasbench101.sql("SELECT count(DISTINCT key) FROM architectures").item() == 423_624
    assert nasbench101.top(1, metric="test_accuracy")["value"][0] == pytest.approx(
        0.943176, abs=1e-6
    )
    assert nasbench101.show(CHAIN_HASH).spelling == CHAIN


def test_the_quality_of_auto(nasbench101):
    rows = nasbench101.evaluate("all", train_size=[100, 424], splits=3, test_size=5000, seed=7)
    assert (rows["kendall_tau"] > pl.Series([0.75, 0.815])).all()


def test_the_uncertainty_tracks_the_errors(nasbench101):
    dataset = nasbench101.create_dataset("some", metric="test_accuracy", sample=3000, seed=7)
    graphs = candidates_of(dataset.search_space, dataset.rows["spelling"].to_list())
    model = ensemble.Auto().fit(
        Training(dataset.search_space, graphs[:200], dataset.signed_labels[:200], 0), silent
    )
    errors = np.abs(model.predict(graphs) - ensemble._warped(dataset.signed_labels))[200:]
    deviations = model.uncertainty(graphs)[200:]
    assert 0.88 < np.mean(errors < 2 * deviations) < 0.99
    assert kendalltau(errors, deviations).statistic > 0.05


def test_the_quality_of_giaug(nasbench101):
    models = ["giaug-forest", "giaug-boost"]
    rows = nasbench101.evaluate(
        "all", train_size=424, model=models, splits=2, test_size=5000, seed=7
    )
    forest, boost = rows["kendall_tau"]
    assert 0.62 < forest < 0.72
    assert boost > 0.74
