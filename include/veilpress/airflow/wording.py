"""Words that the tasks and the plugin share."""

import re
from typing import TYPE_CHECKING

from veilpress.errors import UsageError
from veilpress.spec.release_id import ReleaseId

if TYPE_CHECKING:
    from veilpress.charge.ledger import Decision

APPROVING = ("ApproveOperator", "Approve")
"""The operator's name in Airflow's database, now and in version 0.1."""

_QUOTED_COMMAND = r'("veilpress [^"]*")'
_REPLACEMENTS = {
    r"\bwith --accept-changes": "with Accept changes switched on",
    r"--accept-changes": "Accept changes",
    r"--dry-run": "Dry run",
    r"--revision": "Revision",
    r"--period": "Period",
    r"--input": "Input",
    r"\badd --product (\w+)": r'use "veilpress release --product \1"',
    r"\bRun the release from its first step": "Clear this run from the task prepare",
}


def in_the_forms_words(message: str) -> str:
    """A message with the form's fields for the command's flags. A whole command in quotes stays as it is."""
    parts = re.split(_QUOTED_COMMAND, message)
    for flag, words in _REPLACEMENTS.items():
        parts[::2] = [re.sub(rf"(?<![\w/-]){flag}(?![\w-])", words, part) for part in parts[::2]]
    return "".join(parts)


def subject_for(release: ReleaseId) -> str:
    """The subject of a request for approval."""
    return f"Publish {release}?"


def release_in(subject: str) -> ReleaseId | None:
    """None for a request that is not Veilpress's."""
    try:
        return ReleaseId.from_path(subject.removeprefix("Publish ").removesuffix("?"))
    except UsageError:
        return None


def overruled(release: ReleaseId, standing: "Decision", answerer: str) -> str:
    """Why an answer that differs from the first one does not count."""
    if standing.approved:
        outcome = f'approved {release}. To take it down once it is published, run "veilpress withdraw"'
    else:
        outcome = f"rejected {release}, so it is not published. Only a new Revision can be"
    return f"The answer from {answerer} did not count: {standing.by} had already {outcome}."
