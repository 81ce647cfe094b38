"""What a consumer is told of an account with an allowance, where no release's cost says what was given away."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from veilpress.errors import VerificationError
from veilpress.formats.manifest import Manifest
from veilpress.formats.mirror import Entry


def of_account(entries: Sequence[Entry]) -> list[str]:
    """The guarantee in words, if a verified mirror has an allowance."""
    if not (allowance := _reserved(entries)):
        return []
    latest = next(entry for entry in reversed(entries) if "loss" in entry.fields)
    return [_in_words(latest.account, allowance, "so far", latest.fields["loss"])]


def of_release(manifest: Manifest) -> list[str]:
    """The guarantee in words, if a verified release draws on an allowance."""
    facts = manifest.facts
    if "allowance" not in facts:
        return []
    return [_in_words(facts["charge"]["account"], facts["allowance"]["rho"], "up to this one", facts["loss_so_far"])]


def check_stated(manifest: Manifest, entries: Sequence[Entry]) -> None:
    """A release that the mirror shows on the allowance must say so, and give the account's loss as the mirror does."""
    facts = manifest.facts
    charge = entries[facts["charge"]["position"] - 1].fields
    if "individual" in charge.get("cost", ()):
        stated = (facts.get("allowance", {}).get("rho"), facts["loss_so_far"])
        if stated != (_reserved(entries), charge["loss"]):
            raise VerificationError(f"{manifest.path} does not state the allowance or the loss that the mirror has.")


def _reserved(entries: Sequence[Entry]) -> float | None:
    return next((float(Fraction(entry.fields["rho"])) for entry in entries if entry.type == "reservation"), None)


def _in_words(account: str, allowance: float, when: str, loss: Mapping[str, Any]) -> str:
    """Without Greek letters, which a Windows console may lack."""
    return (
        f'The account "{account}" gives each unit an allowance of rho {allowance:.4g}. With that and all releases '
        f"{when}, its loss is epsilon {loss['epsilon']:.4g} at delta {loss['delta']:g}. The guarantee is the "
        "account's lifetime cap: a release on the allowance has none of its own."
    )
