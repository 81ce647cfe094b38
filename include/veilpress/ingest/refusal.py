"""Where the details of a refusal go, in the private store."""

import secrets
from datetime import UTC, datetime

from veilpress.spec.periods import Period

REPORT_TIME = "%Y%m%dT%H%M%SZ"


def report_key(dataset: str, period: Period | None, ending: str) -> str:
    stamp = datetime.now(UTC).strftime(REPORT_TIME)
    return f"reports/{dataset}/{period or 'all'}/{stamp}-{secrets.token_hex(3)}.{ending}"
