"""The annex as a whole."""

from dataclasses import replace

from veilpress.assess.annex import processing, record, remainder, storage
from veilpress.assess.explanation import explanation
from veilpress.assess.guarantee import Guarantee
from veilpress.assess.outlook import Outlook
from veilpress.assess.reports import Report
from veilpress.charge.cost import Cost
from veilpress.stores.base import Store


def page(outlook: Outlook, private: Store) -> Report:
    spec, cap = outlook.spec, outlook.lifetime_cap
    sections = [processing.data(spec), storage.retention(spec), processing.roles(spec), processing.measures(outlook)]
    sections.append(record.loss(outlook))
    if outlook.costs:
        label, cost = f"One {spec.period}'s releases", sum(outlook.costs.values(), Cost())
        if cost.individual:  # They have no guarantee apart from the allowance's.
            label += ", with the whole allowance"
            cost = replace(cost, individual=outlook.allowance)
        guarantees = {label: Guarantee.of_cost(cost), "The lifetime cap": Guarantee.of_cap(cap)}
        so_far = {"So far": outlook.account.lifetime.epsilon} if outlook.account else {}
        sections.append(explanation(guarantees, so_far | {"Lifetime cap": float(cap.epsilon)}))
    sections.append(record.evidence(outlook, private))
    return Report(
        spec.title or spec.name,
        f'The technical annex of a data-protection impact assessment, for the dataset "{spec.name}".',
        [*sections, remainder.what_remains(outlook), remainder.where_the_promise_ends(outlook)],
        "For the privacy officer. It holds no rows, but the ledger's reasons and the attack results are not public.",
    )
