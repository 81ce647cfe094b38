"""The `budget` section, and a product's `cost`. Numbers are decimals, so that 0.095 is charged as exactly that."""

from collections.abc import Mapping
from decimal import MAX_PREC, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from typing import Self

from pydantic import Field, field_validator, model_validator

from veilpress.spec.section import Name, Section

LEAST_RHO, MOST_RHO = Decimal("1e-9"), 1_000_000
"""The costs that the planners are made for. A share of a cap is kept between them too."""

ALLOWANCE_LASTS = Fraction(7, 2)
"""The most that `cost.allowance` may add up to, over all of an account's releases. Tuned on simulated hospital stays:
beyond it the most frequent units have so little weight that intervals no longer cover what they are missing."""

_ALLOWANCE_PLANNED = Decimal("3.2")
"""What a series is advised to take of that. The rest pays for three revisions in forty releases."""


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


class AllowanceSpec(Section):
    share: Decimal | None = Field(default=None, ge=Decimal("1e-6"), lt=1)
    """The part of the lifetime cap's ρ that each unit spends for itself, only in the releases that it is in."""
    rho: Decimal | None = Field(default=None, ge=LEAST_RHO, le=MOST_RHO)
    """In place of `share`: the allowance itself."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.share is None) == (self.rho is None):
            raise ValueError("give either share or rho")
        return self


def why_not_with_allowance(months: int | None, its_product_draws: bool) -> str | None:
    """Why a cap would promise what an account with an allowance cannot keep, if it would."""
    if months:
        return "a unit's rows in one window change its weight in later ones, so no window bounds what they give away"
    if its_product_draws:
        return "that product draws on the allowance, whose guarantee is the account's and no product's own"
    return None


class BudgetSpec(Section):
    account: Name
    """Shared by all datasets about the same units."""
    caps: tuple[CapSpec, ...]
    """Copied into the ledger at the account's first charge. After that only `veilpress budget amend` changes them:
    a looser cap here has no effect, and a tighter one binds this spec alone."""
    allowance: AllowanceSpec | None = None
    """Individual accounting. It is reserved from the lifetime cap by the first release that draws on it, and never
    changes after that. No cap may then have `months`."""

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
        if self.allowance and self.allowance.share:
            shares["budget.allowance"] = self.allowance.share
        if sum(shares.values()) > 1:
            listed = ", ".join(f"{key} has {share}" for key, share in shares.items())
            beside = ". Beside an allowance, a product that draws on it needs only about a fifteenth as much"
            raise ValueError(
                f"{next(iter(shares))}.cost: the shares of the lifetime cap add up to more than 1 ({listed}); lower "
                f"them{beside if self.allowance else ''}"
            )
        drawing = [name for name, cost in costs.items() if cost.allowance]
        if drawing and not self.allowance:
            raise ValueError(
                f"products.{drawing[0]}.cost: it draws on an allowance, so give the budget one, such as "
                '"allowance: {share: 0.75}"'
            )
        planned = sum((cost.allowance or 0) * (cost.periods or 1) for cost in costs.values())
        if Fraction(planned) > ALLOWANCE_LASTS:
            releases = sum(costs[name].periods or 1 for name in drawing)
            fitting = Context(2, ROUND_FLOOR).divide(_ALLOWANCE_PLANNED, releases)
            raise ValueError(
                f"products.{drawing[0]}.cost: allowance times periods adds up to {float(planned):g} over the products, "
                f"and an allowance lasts for {float(ALLOWANCE_LASTS):g}; lower cost.allowance. With {fitting:f} in "
                "each, some is left for revisions"
            )
        for cap in self.caps if self.allowance else ():
            if reason := why_not_with_allowance(cap.months, cap.product in drawing):
                named = f"months: {cap.months}" if cap.months else f"product: {cap.product}"
                raise ValueError(f'budget.caps: an allowance cannot go with "{named}", as {reason}; drop one')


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
    allowance: Decimal | None = Field(default=None, ge=Decimal("1e-4"), le=1)
    """For tables: the part of the account's allowance that one release takes from a unit at full weight. The rest of
    the cost is then a small ordinary charge, for measuring what lower weights take away."""

    @field_validator("rho", "epsilon", "delta", "share", "allowance")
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
        return self.share is not None or self.allowance is not None
