"""Names of error rates, which are read as one minus an accuracy, and of top-5 figures."""

import re

from nasrepo.repo_core.metrics import Metrics, normal_name

_ERROR = {"err", "error", "miss", "misclassification"}
_SPLITS = {
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation"), "valid"),
    **dict.fromkeys(("train", "training"), "train"),
    "heldout": "heldout",
}
_IDLE = {"top1", "rate", "final", "best", "classification"}
_TOP_K = re.compile(
    r"(top|(?<![a-z])t|acc(uracy)?|prec(ision)?|err(or)?)[\s_@-]*(5|10|3|k)(?![0-9a-z])"
)


def is_error_rate(name: str) -> bool:
    return not _ERROR.isdisjoint(_words(name))


def is_top_k(name: str) -> bool:
    """Whether it counts an answer as right among the best few, as in `Top-5 Acc` or `acc@5`."""
    return _TOP_K.search(name.lower()) is not None


def names_split(name: str) -> bool:
    return not _SPLITS.keys().isdisjoint(_words(name))


def accuracy_of(name: str) -> str | None:
    """The accuracy whose error rate this surely names: `val_err` that of `valid_accuracy`.

    Papers print `Top-1 Err` for their test set. A bare `error` may be a deviation or a message.
    """
    words = set(_words(name))
    splits = {_SPLITS[word] for word in words & _SPLITS.keys()}
    if not words & _ERROR or words - _ERROR - _IDLE - _SPLITS.keys() or len(splits) > 1:
        return None
    if not splits and not words & {"top1", "rate"}:
        return None
    return f"{'best_' if 'best' in words else ''}{splits.pop() if splits else 'test'}_accuracy"


def mirrored_accuracy(name: str, metrics: Metrics) -> str | None:
    """Like `accuracy_of`, but a lab's own metric of this name is no error rate."""
    return None if metrics.find(normal_name(name)) else accuracy_of(name)


def error_name(accuracy: str) -> str:
    return accuracy.removesuffix("accuracy") + "error"


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return re.findall(
        r"top1(?!\d)|[a-z]+|\d+", re.sub(r"(top[\s_-]*|(?<=r)@?)1(?!\d)", " top1", spaced)
    )
