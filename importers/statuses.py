"""What the words that trackers and scripts use for a run's status mean."""

import re
from enum import Enum

STATUS_FIELDS = ("status", "state")


class Status(Enum):
    FINISHED = "finished"
    ENDED_EARLY = "ended early"
    UNDER_WAY = "under way"
    UNCLEAR = "ended, by its own rule or by a scheduler's"


_WORDS = {
    Status.UNCLEAR: re.compile(r"early ?stop|stopped early|^terminated$"),
    Status.ENDED_EARLY: re.compile(
        r"fail|crash|kill|prun|stop|abort|abandon|interrupt|preempt|cancel|exception|incomplete"
        r"|unfinished|partial|timed? ?out|out of (memory|time)|evict|expired|halt"
        r"|\b(oom|error|errored|dnf|lost|dead|died|invalid)\b"
        r"|\bnot (finished|completed?|done)|^(false|no)$"
    ),
    Status.UNDER_WAY: re.compile(
        r"running|pending|queued|waiting|scheduled|in ?progress|started|paused|suspended|training$"
    ),
    Status.FINISHED: re.compile(
        r"^(completed?|finished|done|ok|success(ful)?|succeeded|diverged|true|yes)$"
    ),
}


def read_status(text: str) -> Status | None:
    """The meaning of a status word, or None if it is unknown. `TrialState.PRUNED` is `pruned`."""
    words = re.sub(r"[\s_-]+", " ", re.sub(r"^\w*(state|status)\.", "", text.strip().lower()))
    return next((status for status, pattern in _WORDS.items() if pattern.search(words)), None)
