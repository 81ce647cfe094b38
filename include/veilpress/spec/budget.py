"""The `budget` section, and a product's `cost`. Numbers are decimals, so that 0.095 is charged as exactly that."""

from collections.abc import Mapping
from decimal import MAX_PREC, Context, Decimal
from typing import Self

from pydantic import Field, field_validator, model_validator

from veilpress.spec.section import Name, Section

LEAST_RHO, MOST_RHO = Decimal("1e-9"), 1_000_000
"""The costs that the planners are made for. A share of a cap is kept between them too."""


class CapSpec(Section):
    epsilon: Decimal = Field(ge=Decimal("1e-6"), le=10**12)
    """The most privacy loss that the cap allows."""
    delta: Decimal = Field(ge=Decimal("1e-100"), lt=1)
    """The chance with which `epsilon` may be passed."""
    months: int | None = Field(default=None, ge=1, le=1200)
    """Apply the cap to every run of this many months of data. Without it, the cap is for all time."""
    product: Name | None = None
    """Count only the products of this name. Without it, the cap is for the whole account."""
    analyst: Name | None = None
    """Count only the queries of this analyst."""
    delta_reserve: Decimal = Field(default=Decimal(0), ge=0, decimal_places=120)
    """The part of `delta` kept for mechanisms that need their own, such as private key selection."""

    @model_validator(mode="after")
    def _reserve_fits(self) -> Self:
        if self.delta_reserve >= self.delta:
            raise ValueError("delta_reserve is a part of delta, so it must be smaller than delta")
        return self


class BudgetSpec(Section):
    account: Name
    """Shared by all datasets about the same units."""
    caps: tuple[CapSpec, ...]
    """Copied into the ledger at the account's first charge. After that only `veilpress budget amend` changes them:
    a looser cap here has no effect, and a tighter one binds this spec alone."""

    @model_validator(mode="after")
    def _has_lifetime_cap(self) -> Self:
        scopes = [(cap.months, cap.product, cap.analyst) for cap in self.caps]
        if (None, None, None) not in scopes:
            raise ValueError("one cap must have neither months nor product: that lifetime cap is the guarantee")
        if len(set(scopes)) < len(scopes):
            raise ValueError("two caps have the same months, product and analyst; keep one of them")
        return self

    def check(self, costs: Mapping[str, "CostSpec"]) -> None:
        """Raise a ValueError unless the account can pay for the products with these costs as they ask."""
        shares = {f"products.{name}": cost.share for name, cost in costs.items() if cost.share}
        if sum(shares.values()) > 1:
            listed = ", ".join(f"{key} has {share}" for key, share in shares.items())
            raise ValueError(f"the shares of the lifetime cap add up to more than 1 ({listed}); lower them")


class CostSpec(Section):
    rho: Decimal | None = Field(default=None, ge=LEAST_RHO, le=MOST_RHO)
    """The cost of one release in zero-concentrated differential privacy."""
    epsilon: Decimal | None = Field(default=None, ge=Decimal("1e-6"), le=1_000_000)
    """With `delta`, in place of `rho`: the largest ρ that meets this (ε, δ) is used and charged."""
    delta: Decimal | None = Field(default=None, ge=Decimal("1e-100"), lt=1)
    """Goes with `epsilon`."""
    share: Decimal | None = Field(default=None, ge=Decimal("1e-6"), le=1)
    """With `periods`, in place of `rho`: the part of the lifetime cap's ρ that the whole series takes. Where the spec's
    lifetime cap is not the ledger's, the tighter counts."""
    periods: int | None = Field(default=None, ge=1, le=1200)
    """The number of releases over which `share` is spread evenly."""

    @field_validator("rho", "epsilon", "delta", "share")
    @classmethod
    def _one_spelling(cls, number: Decimal | None) -> Decimal | None:
        """A cost is a part of the plan's digest, to which 0.0950 and 0.095 must be the same."""
        return None if number is None else Decimal(f"{number.normalize(Context(prec=MAX_PREC)):f}")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = {key for key in ("rho", "epsilon", "delta", "share", "periods") if getattr(self, key) is not None}
        if given not in ({"rho"}, {"epsilon", "delta"}, {"share", "periods"}):
            raise ValueError("give either rho, or both epsilon and delta, or both share and periods")
        return self

    @property
    def is_relative(self) -> bool:
        """Whether what it comes to depends on the account."""
        return self.share is not None
