"""The fields in which a row or an answer states its task and epochs, and when they disagree."""

from nasrepo.repo_core.protocols import chance, task_name

OTHER_TASK_NAMES = ("dataset", "data_set", "dataset_name", "task_name")
OTHER_EPOCHS_NAMES = ("num_epochs", "n_epochs", "max_epochs", "total_epochs")
TASK_FIELDS = ("task", *OTHER_TASK_NAMES)
EPOCHS_FIELDS = ("epochs", "epoch", *OTHER_EPOCHS_NAMES)


def is_other_task(text: str, stated: str) -> bool:
    """Whether `text` and the `stated` task are both well known, and not the same."""
    task = task_name(text[:100])
    is_known = chance(task) is not None and chance(stated) is not None
    # imagenet16 and imagenet16-120 are one task.
    return is_known and task.partition("-")[0] != stated.partition("-")[0]


def are_other_epochs(field: str, count: float, stated: int) -> bool:
    """Whether a field's `count` is not the `stated` one. An `epoch` may be counted from 0."""
    return count != stated and not (field.endswith("epoch") and count == stated - 1)
