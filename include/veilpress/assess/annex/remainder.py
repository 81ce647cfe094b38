"""What remains after the measures, and where the promise ends."""

from veilpress.assess.outlook import Outlook
from veilpress.assess.reports import Points, ReportSection, ReportTable
from veilpress.spec.products.microdata import MicrodataSpec

_RISKS = ("Singling out", "Linkability", "Inference")

_MEASURED = (
    "No real row is released. An attacker's chance of telling whether one unit is in the data is bounded by the cap.",
    "The bound holds whatever other data the attacker has, and over all of the account's measured releases together.",
    "What is true of a group is not hidden. Where units are much alike, a figure says much about each of them.",
)
_BY_KIND = {
    "synthetic": "A synthetic row may match a real one by chance, and be mistaken for it.",
    "model": "A forecast for somebody's features is a good guess about them, whether or not they were in the data.",
    "local": "The operator knows who took part, and repeated fresh reports of one answer wear the local noise down.",
}

_ENDS = (
    "Operators, and whoever can read the extracts or the private store, are trusted.",
    "The promise is for removing or adding one unit. Changing a unit's rows is both: up to 2ρ for counts and 4ρ for "
    "signed sums. A unit that appears under m ids costs up to m²ρ.",
    "Only the spec's unit is protected. A person with rows in two units is in both, and a group of units is not one.",
    "A cap that was raised in the light of earlier results is no longer a guarantee fixed in advance.",
    "A spec or an extract that was changed in the light of private reports depends on the rows in a way not counted.",
    "That an extract was refused or came late, and how long a release took, are not hidden.",
    "Microdata is not covered, nor is a second ledger over the same people, nor any other use of the source.",
    "A cap with a window bounds only that stretch of a unit's data. A withdrawal takes back nothing that was read.",
)


def what_remains(outlook: Outlook) -> ReportSection:
    rows = []
    for name, product in outlook.spec.products.items():
        if isinstance(product, MicrodataSpec):
            rows.append([name, *_of_microdata(product)])
        else:
            rows.append([name, *_MEASURED[:2], f"{_MEASURED[2]} {_BY_KIND.get(product.kind, '')}".strip()])
    text = "This annex gives technical facts. Whether a release is anonymous in law is for the controller to judge."
    return ReportSection("What remains", [ReportTable(["Product", *_RISKS], rows), text])


def where_the_promise_ends(outlook: Outlook) -> ReportSection:
    spec, account = outlook.spec, outlook.account
    here = [
        f'"{name}" hands on real rows. Treat them as personal data: no cap bounds what their recipient learns.'
        for name in spec.products
        if name not in outlook.costs
    ]
    if spec.unit == "row":
        here.append("Each row is a unit, so somebody with several rows has less protection.")
    if outlook.allowance:
        here.append(
            "The allowance follows a unit by its id. A unit that gets a new id gets a new allowance, two units under "
            "one id are protected as one, and row numbers as ids end the promise. The guarantee is for all of a unit's "
            "periods together, and no smaller one holds for a row, a window or a product that draws."
        )
    if account and any(line.outside_promise for line in account.charges):
        here.append("The ledger records releases from this account that are outside the promise.")
    if account and account.amendments[1:]:
        here.append("The account was amended after it was opened. Read the reasons under the loss so far.")
    if outlook.notes:
        here.append("Real rows were used outside a release. Any choice made from that is outside the promise.")
    promise = (
        "The promise: all that is published or served from measurements, over all periods, products, retries and "
        f"revisions together, is differentially private for each unit within the lifetime cap "
        f"({outlook.lifetime_cap.limit})."
    )
    particular: list[str | Points] = ["For this dataset:", Points(here)] if here else []
    return ReportSection("Where the promise ends", [promise, *particular, "For any dataset:", Points(_ENDS)])


def _of_microdata(product: MicrodataSpec) -> tuple[str, str, str]:
    singling = "Rows are not generalised, so any of them may single somebody out."
    if product.k > 1:
        singling = (
            f"At least {product.k:,} units share a row's quasi-identifiers. Somebody who knows another of its columns "
            "may still single it out."
        )
    linking = "Recipients who pool their rows can match them by the columns that they share."
    if product.identifiers:
        linking += " Pseudonyms link a unit's rows over time, and the key's holder can trace them back."
    inferring = "No rule keeps a class from sharing one sensitive value, which would tell it for certain."
    if product.l > 1 or product.t:
        inferring = "A class's sensitive values are held to the spec's l and t, but one of them may still be likely."
    return singling, linking, inferring
