"""Accepting or refusing an extract. The message names the cause; counts and values are in the report alone."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from veilpress.errors import ExtractError, UsageError
from veilpress.progress import log
from veilpress.validate import worker

if TYPE_CHECKING:
    from veilpress.spec.dataset import Spec
    from veilpress.spec.periods import Period
    from veilpress.stores.base import Store
    from veilpress.validate.review import Review
    from veilpress.validate.suite import Limit

_MORE_CAUSES = 3
"""Named in the message besides the worst. The report advises on them all."""


def warm_up() -> None:
    """Start importing Great Expectations beside this process. Call it first thing: it returns at once."""
    worker.start()


def check_expectations(spec: "Spec") -> None:
    """Raise a UsageError if Great Expectations cannot run one of the spec's own expectations."""
    from veilpress.validate import suite

    if spec.validation.expectations:
        _refuse_faults(spec, worker.ask({"own": suite.own(spec), "kinds": _kinds(spec)})["faults"])


def validate_extract(
    spec: "Spec",
    period: "Period | None",
    rows: Path,
    profile: Mapping[str, Any],
    private: "Store",
    ask: Callable[[Mapping[str, Any]], Mapping[str, Any]] = worker.ask,
    review: "Review | None" = None,
) -> str:
    """Where the report is, if the extract passes. `ask` may take the work to where the rows are."""
    from veilpress.ingest.profile import FORMAT
    from veilpress.ingest.refusal import report_key
    from veilpress.validate import advice, suite
    from veilpress.validate.report import Finding, render

    if profile["format"] > FORMAT:
        raise UsageError("A newer version of Veilpress read this extract. Upgrade this one.")
    limits, own, most = suite.generated(spec, profile), suite.own(spec), spec.validation.max_bad_rows
    answer = ask(
        {
            "shares": [limit.share for limit in limits],
            "most": most,
            "checks": [(check.value, check.limit) for check in review.checks] if review else [],
            "own": own,
            "kinds": _kinds(spec),
            "rows": str(rows.absolute()),
            "own_rows": profile["kept"] if profile.get("leavers") else None,
            "codes": {name: each.codes for name, each in spec.code_lists.items() if own},
        }
    )
    _refuse_faults(spec, answer["faults"])
    findings = [
        Finding(
            f"Share of {limit.what} at most {most * 100:g}%", passed, f"{limit.share:.3%}", limit.advice, limit.places
        )
        for limit, passed in zip(limits, answer["generated"], strict=True)
    ]
    causes = [] if all(answer["generated"]) else [_too_many_bad_rows(limits, most)]
    for expectation, outcome in zip(own, answer["own"], strict=True):
        arguments = ", ".join(f"{key}={value}" for key, value in expectation["kwargs"].items())
        check = f"{expectation['type']}({arguments})"
        findings.append(Finding(check, outcome["success"], outcome["found"], advice.OWN_EXPECTATION))
        if not outcome["success"] and expectation["kwargs"].get("severity", "critical") == "critical":
            columns = "".join(f' on "{name}"' for name in expectation["columns"][:1])
            causes.append(f"The extract fails {expectation['type']}{columns}. Mend it, or validation.expectations.")
    reviewed = review.judged(answer["checks"]) if review else None
    if reviewed:
        causes += reviewed.messages("failed")
        for warning in (*reviewed.messages("warning"), *reviewed.messages("accepted")):
            log.warning("Warning: %s", warning)
    cause, key = " ".join(dict.fromkeys(causes)) or None, report_key(spec.name, period, "html")
    private.put(key, render(spec, period, profile, findings, cause, answer["version"], reviewed))
    if cause:
        raise ExtractError(f"{cause} Nothing was charged. The report is at {private.url(key)}")
    return private.url(key)


def _too_many_bad_rows(limits: Sequence["Limit"], most: float) -> str:
    worst, *others = sorted(limits[1:], key=lambda limit: -limit.share)
    more = "".join(f" It also has too many {limit.what}." for limit in others[:_MORE_CAUSES] if limit.share > most)
    return (
        f"The extract has more bad rows than validation.max_bad_rows allows ({most * 100:g}%), above all "
        f"{worst.what}. {worst.advice}{more}"
    )


def _kinds(spec: "Spec") -> dict[str, str]:
    return {name: "measure" if name in spec.measures else column.role for name, column in spec.columns.items()}


def _refuse_faults(spec: "Spec", faults: Sequence[str | None]) -> None:
    for expectation, fault in zip(spec.validation.expectations, faults, strict=True):
        if fault:
            raise UsageError(f"validation.expectations: {expectation.type}: {fault}.")
