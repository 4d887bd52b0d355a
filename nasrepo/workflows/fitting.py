"""From datasets to fitted models."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from nasrepo.predictors import OwnModel, build, unfitted
from nasrepo.predictors.base import Predictor, Training
from nasrepo.predictors.fitted_model import calibrate, checked_destination
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.graphs.identity import candidates_of
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.store import Store
from nasrepo.workflows.models import Model


def fit(
    store: Store,
    dataset: Dataset,
    model: str | OwnModel,
    seed: int,
    lenders: Sequence[Dataset],
    out: str | os.PathLike[str] | None,
) -> Model:
    if out is not None:
        checked_destination(out)
    name, predictor = unfitted(model)
    if lenders and not predictor.borrows:
        raise NasrepoError(f"The model {name} cannot borrow labels. Use --model auto with --also.")
    training = replace(
        _training(dataset, seed),
        borrowed=borrow(dataset.space, lenders, seed, store.progress),
        stored_encodings=partial(store.read_encodings, dataset),
    )
    predictor.fit(training, store.progress)
    sign = 1 if dataset.metric.higher_is_better else -1
    fitted = Model(
        name=name,
        metric=dataset.metric.name,
        dataset=dataset.name,
        dataset_hash=dataset.hash,
        n_labels=len(dataset.rows),
        seed=seed,
        borrowed={lender.name: lender.hash for lender in lenders},
        search_space=dataset.search_space,
        predictor=predictor,
        calibration=calibrate(predictor, training.candidates, sign * training.labels, sign),
    )
    if out is not None:
        fitted.save(out)
    return fitted


def borrow(
    space: str, lenders: Sequence[Dataset], seed: int, progress: Progress
) -> tuple[Predictor, ...]:
    """A model of each lender's labels. Its scores become a feature, so nothing is pooled."""
    for lender in lenders:
        require_space(space, lender)
    return tuple(build("auto", {}).fit(_training(each, seed), progress) for each in lenders)


def require_space(space: str, other: Dataset) -> None:
    if other.space != space:
        raise NasrepoError(f"The dataset {quote(other.name)} holds {other.space}, not {space}.")


def _training(dataset: Dataset, seed: int) -> Training:
    candidates = candidates_of(dataset.search_space, dataset.rows["spelling"].to_list())
    try:
        return Training(
            dataset.search_space, candidates, dataset.signed_labels, seed, dataset.metric.is_cost
        )
    except NasrepoError as error:
        raise NasrepoError(f"The dataset {quote(dataset.name)} cannot be fitted. {error}") from None
