"""Whether a lab has so far written its accuracies as percent or as fractions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from nasrepo.repo_core.db.database import Session

_UNITS = """
    SELECT DISTINCT p.name, e.name, c.written_in
    FROM nr_coverage c
    JOIN nr_import i ON i.id = c.import_id
    JOIN nr_lab l ON l.id = i.lab_id
    JOIN nr_protocol p ON p.id = c.protocol_id
    JOIN nr_metric e ON e.id = c.metric_id
    WHERE l.name = :lab AND c.written_in IS NOT NULL
      AND c.import_id NOT IN (SELECT import_id FROM nr_retracted_import)"""


@dataclass(frozen=True)
class EarlierUnits:
    by_protocol: Mapping[str, Mapping[str, set[str]]] = field(default_factory=dict)
    """By protocol, and then by metric."""

    def of(self, protocol: str, metric: str) -> set[str]:
        """The metric's own units under the protocol; for a new accuracy, the other accuracies'."""
        units = self.by_protocol.get(protocol, {})
        if metric in units or not metric.endswith("accuracy"):
            return set(units.get(metric, ()))
        return {unit for name in units if name.endswith("accuracy") for unit in units[name]}


def earlier_units(session: Session, lab: str) -> EarlierUnits:
    found: dict[str, dict[str, set[str]]] = {}
    for protocol, metric, unit in session.execute(_UNITS, lab=lab):
        found.setdefault(protocol, {}).setdefault(metric, set()).add(unit)
    return EarlierUnits(found)
