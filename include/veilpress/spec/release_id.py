"""The name of one release, which is also the name of its charge and of its measurement."""

from dataclasses import dataclass

from veilpress.spec.periods import Period

SUPPLEMENT = "indicators"
"""The kind of a release that holds the indicators that an earlier one lacks."""


def supplement_of(product: str) -> str:
    """The product under which such releases are listed."""
    return f"{product}_{SUPPLEMENT}"


@dataclass(frozen=True, order=True)
class ReleaseId:
    dataset: str
    product: str
    period: Period
    revision: int = 1

    @classmethod
    def from_path(cls, path: str) -> "ReleaseId":
        dataset, product, period, revision = path.strip("/").split("/")
        return cls(dataset, product, Period.parse(period), int(revision.removeprefix("r")))

    @property
    def path(self) -> str:
        """Its folder in a store."""
        return f"{self.dataset}/{self.product}/{self.period}/r{self.revision}"

    def __str__(self) -> str:
        return self.path
