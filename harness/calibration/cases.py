"""A case: rows for one or more periods, and the columns that tables can be made of."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from veilpress.spec.dataset import Spec

QUARTILES = ("p25", "p50", "p75")


@dataclass(frozen=True)
class Case:
    name: str
    columns: dict[str, Any]
    """As in a spec, without the unit. Each table describes all the measures, with the weight if there is one."""
    snapshots: list[pa.Table]
    statistics: list[tuple[str, ...]]
    """Each is asked for in a release of its own."""
    per: str = "row"
    min_units: int = 0
    heaped: bool = False
    table: dict[str, Any] = field(default_factory=dict)
    by: tuple[str, ...] = ()
    """In place of all the dimensions."""

    def spec(self, statistics: tuple[str, ...], rho: float, sample: float = 1.0, several: bool = False) -> Spec:
        """With `several`, a table by each single dimension shares the cost."""
        by = self.by or [name for name, column in self.columns.items() if column["role"] == "dimension"]
        table = {"by": by, "per": self.per, "statistics": statistics} | numbers_of(self.columns)
        table |= self.table if "histogram" in statistics else {}
        tables = {"all": table} | {f"by_{name}": table | {"by": [name]} for name in by * several}
        product = {"kind": "tables", "cost": {"rho": str(rho)}, "sample": sample, "min_units": self.min_units}
        return spec_of(self.columns, "_unit" in self.snapshots[0].column_names and "unit", product | {"tables": tables})


def numbers_of(columns: dict[str, Any]) -> dict[str, Any]:
    """A table's `measure` and `weight`."""
    measures = [name for name, column in columns.items() if column["role"] == "measure"]
    weights = [name for name, column in columns.items() if column["role"] == "weight"]
    return {
        "measure": measures if len(measures) > 1 else next(iter(measures), None),
        "weight": next(iter(weights), None),
    }


def spec_of(columns: dict[str, Any], unit: str | bool | None, product: dict[str, Any], **source: Any) -> Spec:
    return Spec.model_validate(
        {
            "version": 1,
            "name": "case",
            "period": "quarter",
            "unit": None if unit else "row",
            "source": {"path": "none"} | source,
            "columns": ({unit: {"role": "unit"}} if unit else {}) | columns,
            "budget": {"account": "case", "caps": [{"epsilon": 1, "delta": 1e-6}]},
            "products": {"product": product},
        }
    )


def dimension(codes: Any, **keys: Any) -> dict[str, Any]:
    return {"role": "dimension", "codes": codes, **keys}


def measure(low: float, high: float, scale: str = "linear", **keys: Any) -> dict[str, Any]:
    return {"role": "measure", "bounds": [low, high], "scale": scale, **keys}


def weight(high: float) -> dict[str, Any]:
    return {"role": "weight", "bounds": [0, high]}
