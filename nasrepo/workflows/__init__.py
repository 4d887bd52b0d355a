"""The jobs that join several parts, such as importing, fitting, training and reporting.

Each loads on first use, as `workflows.fitting`, so that a query loads no reader or predictor.
"""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nasrepo.workflows import (  # noqa: F401
        architectures,
        ask_tell,
        auditing,
        choosing,
        evaluation,
        exporting,
        fitting,
        given_labels,
        importing,
        logins,
        reporting,
        searching,
        sharing,
        split_files,
        training,
    )
else:

    def __getattr__(name: str) -> ModuleType:
        if find_spec(f"{__name__}.{name}") is None:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(f"{__name__}.{name}")
