"""The keys that products share."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from veilpress.spec.budget import CostSpec
from veilpress.spec.columns import Column, Dimension
from veilpress.spec.section import Section


class ProductSpec(Section):
    kind: str
    title: str | None = None
    """The product's name for readers."""
    approvers: tuple[str, ...] = ()
    """Airflow users, one of whom must approve each release before it is published."""

    def reads(self) -> Mapping[str, tuple[str, ...]]:
        """The columns that the product uses, each with the roles that it may have."""
        raise NotImplementedError

    def check_columns(self, columns: Mapping[str, Column]) -> None:
        """Raise a ValueError unless the columns suit the product."""
        self._check_roles(self.reads(), columns)
        for name in self.reads():
            if isinstance(column := columns[name], Dimension) and column.each_of:
                raise ValueError(
                    f'"{name}" has several codes in a row, which only tables can use; declare a dimension whose '
                    "source is one column of its each_of"
                )

    @staticmethod
    def _check_roles(read: Mapping[str, tuple[str, ...]], columns: Mapping[str, Column]) -> None:
        for name, roles in read.items():
            allowed = (*roles, "weight") if "measure" in roles else roles  # A weight is a bounded number too.
            fitting = [other for other, column in columns.items() if column.role in allowed]
            if name not in fitting:
                raise ValueError(
                    f'"{name}" is not a column with the role {" or ".join(roles)}; '
                    f"those are: {', '.join(fitting) or 'none'}"
                )


class MeasuredSpec(ProductSpec):
    """A product that is made from noisy measurements."""

    cost: CostSpec
    """What each release is charged."""
    sample: float = Field(default=1.0, gt=0, le=1)
    """Keep each row with this probability, afresh for each release. It earns no discount."""


class SuppressedSpec(MeasuredSpec):
    """A product whose small cells are left out."""

    min_units: int = Field(default=10, ge=0)
    """A cell with fewer units has no row. 0 turns the rule off."""
    min_units_rule: Literal["strict", "estimated"] = "strict"
    """`strict` lets a smaller cell into under 1 release in 10,000. `estimated` goes by the best estimate."""
