import base64
import json
import re

import pytest

from veilpress.assess import reports
from veilpress.assess.plots import plot
from veilpress.assess.reports import Headlines, Points, Report, ReportSection, ReportTable, Verdict
from veilpress.errors import UsageError

HOSTILE = "<script>alert(1)</script> $\\nope$"


def test_text_stays_text_in_every_part_of_a_page():
    drawn = plot(lambda axes: axes.plot([1, 2], label=HOSTILE), HOSTILE)
    blocks = [
        HOSTILE,
        ReportTable([HOSTILE], [[Verdict(HOSTILE, "bad")]]),
        Headlines({HOSTILE: 12345}),
        Points([HOSTILE]),
        drawn,
    ]
    page = Report(HOSTILE, HOSTILE, [ReportSection(HOSTILE, blocks)]).html().decode()
    image = base64.b64decode(re.search('base64,([^"]+)', page)[1]).decode()
    assert "<script" not in page + image
    assert "&lt;script&gt;alert(1)&lt;/script&gt; $\\nope$" in image
    assert "12,345" in page


def test_the_latest_results_are_read_back_unless_a_newer_version_wrote_them(home):
    assert reports.latest(home.private, "wages", "audit") is None
    for number in (1, 2):
        url = reports.store(home.private, "wages", "audit", Report("", "", []), {"number": number})
    stored = reports.latest(home.private, "wages", "audit")
    assert (stored.url, stored.results) == (url, {"number": 2})

    home.private.put("reports/wages/audit/9.json", json.dumps({"format": 2}).encode())
    with pytest.raises(UsageError, match="newer Veilpress"):
        reports.latest(home.private, "wages", "audit")
