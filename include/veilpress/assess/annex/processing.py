"""The annex's parts that follow from the spec: the data, who sees what, and the measures."""

from collections.abc import Iterable, Iterator

from veilpress.assess.outlook import Outlook
from veilpress.assess.reports import Cell, Points, ReportSection, ReportTable, Verdict
from veilpress.charge.accounting import epsilon_of, rho_at
from veilpress.charge.caps import cost_in_words
from veilpress.pipeline.kinds import kind_class
from veilpress.spec.columns import Measure
from veilpress.spec.dataset import Spec
from veilpress.spec.products.base import MeasuredSpec, ProductSpec, SuppressedSpec
from veilpress.spec.products.local import LocalSpec
from veilpress.spec.products.microdata import MicrodataSpec
from veilpress.spec.products.model import ModelSpec
from veilpress.spec.products.synthetic import SyntheticSpec
from veilpress.spec.products.tables import TablesSpec

_HANDLING = {
    "unit": "Names the protected unit. It is never published as it is.",
    "identifier": "Names somebody. It leaves only as a pseudonym.",
    "text": "Free text or a client's report.",
}
_READERS = {"public": "Anybody", "restricted": "The recipient", "private": "Whoever the operator lets ask"}


def data(spec: Spec) -> ReportSection:
    def handling(name: str) -> str:
        column = spec.columns[name]
        if isinstance(column, Measure):
            return "A number, clamped to the range from {:,.10g} to {:,.10g}.".format(*column.bounds)
        return _HANDLING.get(column.role) or f"One of {len(spec.code_lists[name]):,} public codes."

    def users(name: str) -> str:
        every = name == spec.unit_name
        found = [key for key, each in spec.products.items() if every or name in spec.read_by(each)]
        return ", ".join(found) or "no product"

    rows = [
        [name, column.role, ", ".join(spec.inputs(name)), handling(name), users(name)]
        for name, column in spec.columns.items()
    ]
    origin = spec.source.path or f'a query on the connection "{spec.source.connection}"'
    unit = "one row" if spec.unit == "row" else f'all the rows with one value of "{spec.unit_name}"'
    return ReportSection(
        "Data",
        [
            f"One extract is read each {spec.period}, from {origin}. The protected unit is {unit}.",
            ReportTable(["Column", "Role", "Made from", "Handling", "Used by"], rows),
        ],
    )


def roles(spec: Spec) -> ReportSection:
    rows: list[list[Cell]] = [
        ["Operator", "The extracts, the private store and the keys", Verdict("trusted", "warn")],
        ["Steward", "The spec, and private reports with exact values", Verdict("trusted", "warn")],
    ]
    untrusted = Verdict("not trusted", "good")
    for name, product in spec.products.items():
        released = f'Releases of "{name}"'
        if product.approvers:
            rows.append([f"Approvers: {', '.join(product.approvers)}", f"{released}, before publishing", "as readers"])
        if isinstance(product, MicrodataSpec):
            rows.append([f'The recipient "{product.recipient}"', released, Verdict("needs a contract", "bad")])
        else:
            rows.append([_READERS[kind_class(spec, name).audience], released, untrusted])
    rows.append(["Anybody", "The signed mirror of the ledger: which releases were made, and their costs", untrusted])
    return ReportSection("Roles", [ReportTable(["Who", "Sees", "Standing"], rows)])


def measures(outlook: Outlook) -> ReportSection:
    blocks: list[str | Points] = []
    cap = outlook.lifetime_cap
    for name, product in outlook.spec.products.items():
        if (cost := outlook.costs.get(name)) and cost.individual:
            promise = (
                f"is differentially private. A release costs ρ {cost_in_words(cost.rho, cost.individual)} of "
                f"{float(outlook.allowance):.4g}. A unit's weight falls as it spends, so that it never passes the "
                f"allowance. The product has no ε of its own: the guarantee is the account's, {cap.limit}."
            )
        elif cost:
            rho, epsilon = float(rho_at(cost, cap.order)), epsilon_of(cost, cap.delta)
            promise = f"is differentially private. A release costs ρ {rho:.4g}, which alone is ε {epsilon:.3g}"
            promise += f" at δ {float(cap.delta):g}."
        else:
            promise = "is not differentially private, and is outside the promise."
        blocks += [f'The product "{name}" ({product.kind}) {promise}', Points(list(_of_product(product)))]
    common = [
        "An extract is validated, and compared with the period before, ahead of any charge.",
        "Logs and errors hold no row value, unit id or exact count.",
        "Each release is recorded in an append-only, hash-chained ledger first. One that would pass a cap is refused.",
        "Releases are signed, so that a reader can tell if one was changed.",
    ]
    if outlook.costs:
        common += [
            "Each unit's contribution to a measurement is bounded, and exact discrete noise is added from the system's "
            "secure randomness. All that follows is worked out from noisy values.",
            "Noise is drawn once and stored. A retry replays it, so it cannot be averaged away.",
        ]
    return ReportSection("Measures taken", [*blocks, "For the whole dataset:", Points(common)])


def _of_product(product: ProductSpec) -> Iterator[str]:
    match product:
        case TablesSpec():
            for name, table in product.tables.items():
                of = f" of {_listed(table.measures)}" if table.measure else ""
                of += f", weighted by {table.weight}" if table.weight else ""
                yield f'The table "{name}" gives {", ".join(table.statistics)}{of}, by {_listed(table.by)}.'
        case ModelSpec():
            yield f"A model ({product.learner}) forecasts {product.target} from {_listed(product.features)}."
            yield "Forecasts come from the stored model and read no rows, so they add no loss."
        case SyntheticSpec():
            yield f"Rows of {_listed(product.columns)} are drawn from noisy counts. None is copied from the extract."
        case LocalSpec():
            for name, question in product.questions.items():
                local = f", at a local ε of {question.epsilon:g}" if question.epsilon else ""
                yield f'Respondents randomise their answers to "{name}" themselves ({question.mechanism}{local}).'
        case MicrodataSpec():
            yield from _of_microdata(product)
    if isinstance(product, SuppressedSpec):
        sure = "almost surely has" if product.min_units_rule == "strict" else "is estimated to have"
        rule = f"Each published cell {sure} {product.min_units:,} units or more, as decided from noisy counts."
        yield rule if product.min_units else "There is no minimum group size."
    if isinstance(product, MeasuredSpec) and product.sample < 1:
        yield f"A fresh sample of {100 * product.sample:g}% of the rows is used. It earns no discount."
    if product.approvers:
        yield "A named approver decides on each release, and the ledger records the decision."


def _of_microdata(product: MicrodataSpec) -> Iterator[str]:
    yield f'Rows go to the restricted store, for "{product.recipient}" alone.'
    if product.identifiers:
        yield f"Replaced by this recipient's own keyed pseudonyms: {_listed(product.identifiers)}."
    if product.quasi_identifiers:
        yield f"Generalised until {product.k:,} or more units share them: {_listed(product.quasi_identifiers)}."
    if product.sensitive:
        guards = [f"{product.diversity} l-diversity with l = {product.l}"] if product.l > 1 else []
        guards += [f"t-closeness with t = {product.t:g}"] if product.t else []
        yield f"Sensitive, with {' and '.join(guards) or 'no rule for diversity'}: {_listed(product.sensitive)}."
    treated: dict[str, Iterable[str]] = {
        "Top-coded": product.top_code,
        "Bottom-coded": product.bottom_code,
        "Masked": product.mask,
        "Merged where few people live": product.areas,
        "Scrubbed of names and numbers, by a model that misses some": product.scrub,
        "Released with no generalising": product.other,
    }
    yield from (f"{how}: {_listed(names)}." for how, names in treated.items() if names)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names) or "no dimension"
