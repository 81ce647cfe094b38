from harness.specs import write_spec
from veilpress import load_spec
from veilpress.pipeline import query
from veilpress.pipeline.asked import Asked

JOIN = "SELECT SUM(NULLIF(w.pay, 3)) FROM wages w JOIN staff USING (employer) WHERE w.job IN ('01', '02')"
RELEASED_PLAN = "e3ba1f6a45566c018e6512ef02bc7258f1d9de2a2158bf67d864cb6c13895c47"
"""What commit 6a1ca0a pins for it, on extracts with the fingerprints a and b."""


def test_a_join_keeps_the_plan_by_which_its_stored_answer_is_found(home, tmp_path):
    wages = load_spec(write_spec(tmp_path))
    asked = Asked.of(wages, JOIN, "2024Q1", rho=0.1, others=[(wages.changed(name="staff"), None)])
    assert query.prepare(home, asked).run.on_rows(["a", "b"]).spec.plan("query") == RELEASED_PLAN
