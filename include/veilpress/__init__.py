"""Repeated, signed, differentially private releases under one lasting budget."""

from importlib import import_module
from typing import TYPE_CHECKING

from veilpress.errors import (
    ExtractError,
    ExtractMissingError,
    LedgerError,
    RefusedError,
    UnavailableError,
    UsageError,
    VeilpressError,
    VerificationError,
)

if TYPE_CHECKING:
    from veilpress.api import CheckResult, ReleaseResult, budget, check, explain, load_spec, query, release
    from veilpress.consumer.fetching import fetch
    from veilpress.consumer.verifying import verify

__version__ = "0.1.0"
__all__ = [
    "CheckResult",
    "ExtractError",
    "ExtractMissingError",
    "LedgerError",
    "RefusedError",
    "ReleaseResult",
    "UnavailableError",
    "UsageError",
    "VeilpressError",
    "VerificationError",
    "budget",
    "check",
    "explain",
    "fetch",
    "load_spec",
    "query",
    "release",
    "verify",
]

_CONSUMERS = {"fetch": "veilpress.consumer.fetching", "verify": "veilpress.consumer.verifying"}


def __getattr__(name: str) -> object:
    """Functions are imported on first use, so that `import veilpress` is quick and a consumer loads no publisher."""
    if name not in __all__:
        raise AttributeError(f"module 'veilpress' has no attribute {name!r}")
    return getattr(import_module(_CONSUMERS.get(name, "veilpress.api")), name)
