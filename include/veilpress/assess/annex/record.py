"""The annex's parts that follow from what has happened: the ledger, and the latest attack and audit."""

from collections.abc import Iterator

from veilpress.assess.attack.scoring import BY_CHANCE
from veilpress.assess.outlook import Outlook, in_words
from veilpress.assess.reports import Block, Cell, Headlines, ReportSection, ReportTable, Stored, Verdict, latest
from veilpress.charge import allowance
from veilpress.charge.amendments import differences
from veilpress.charge.caps import cost_in_words
from veilpress.charge.statement import Account, ChargeLine
from veilpress.stores.base import Store


def loss(outlook: Outlook) -> ReportSection:
    spec, account, cap = outlook.spec, outlook.account, outlook.lifetime_cap
    figures: dict[str, Cell] = {
        "Loss so far": f"ε {account.lifetime.epsilon:.3g}" if account else "none",
        "Lifetime cap": f"ε {float(cap.epsilon):g}",
        "δ": f"{float(cap.delta):g}",
        "Lifetime cap used": f"{float(outlook.spent(cap) / cap.rho):.0%}" if cap.rho else "–",
    }
    state = "It covers every dataset on the account. The loss so far is bookkeeping; the lifetime cap is the guarantee."
    if account is None:
        state = "Nothing has been charged to it. These are the spec's caps, which the first release will fix."
    if outlook.statement is None:
        figures["Loss so far"] = figures["Lifetime cap used"] = "not known"
        state = "No ledger was found, so no loss is known. These are the spec's caps, which a first release will fix."
    caps: list[list[Cell]] = [
        [each.name, each.limit, float(each.rho), in_words(outlook.years(each))] for each in outlook.caps
    ]
    blocks: list[Block] = [
        Headlines(figures),
        f'The account is "{spec.budget.account}". {state}',
        ReportTable(["Cap", "Limit", "ρ", "On the present schedule it lasts"], caps),
    ]
    if account and account.allowance_in_words:
        blocks += [account.allowance_in_words, *allowance.difference(outlook.allowance, outlook.caps, spec.budget)]
    elif outlook.allowance:
        blocks.append(
            f"The first release on the allowance will reserve ρ {float(outlook.allowance):.4g} of the lifetime cap for "
            "good. It then counts in the loss in full."
        )
    if account:
        blocks += [*differences(outlook.caps[: len(account.caps)], spec.budget), *_history(account)]
    if notes := [[note.time[:10], note.dataset, note.what] for note in outlook.notes]:
        blocks += ["Uses of rows outside the promise:", ReportTable(["Date", "Dataset", "Use"], notes)]
    return ReportSection("Loss so far", blocks)


def evidence(outlook: Outlook, private: Store) -> ReportSection:
    attack, audit = (latest(private, outlook.spec.name, what) for what in ("attack", "audit"))
    return ReportSection(
        "Attack results",
        [
            *(_attack(attack) if attack else ['No attack has been run for this dataset. Run "veilpress attack".']),
            *(_audit(outlook, audit) if audit else ['No audit has been run for this dataset. Run "veilpress audit".']),
            "An attack or an audit can find a fault. It cannot show that there is none.",
        ],
    )


def _history(account: Account) -> Iterator[Block]:
    rows: list[list[Cell]] = [[line.time[:10], str(line.release), _cost(line), line.state] for line in account.charges]
    if rows:
        yield ReportTable(["Date", "Release", "ρ", "State"], rows)
    if amendments := [[line.time[:10], line.by, line.reason, line.change] for line in account.amendments[1:]]:
        yield "Amendments since the account was opened:"
        yield ReportTable(["Date", "By", "Reason", "Change"], amendments)
    yield f"The ledger's public mirror ends at entry {account.head.length:,}, with the hash {account.head.hash}."


def _cost(line: ChargeLine) -> Cell:
    if line.outside_promise:
        return Verdict("outside the promise", "bad")
    return cost_in_words(line.rho, line.individual) if line.individual else line.rho


def _attack(stored: Stored) -> Iterator[Block]:
    data = "the real extract" if stored.results["data"] == "extract" else "simulated data"
    yield f"Attacks on {data}, {_made(stored)}"
    rates = ("exact", "fresh", "veilpress", "bound")
    rows = [
        [each["name"], each["measure"], *(_rate(each[key]) for key in rates), _verdict(each["held"], "held")]
        for each in stored.results["attacks"]
    ]
    yield ReportTable(["Attack", "Measure", "Exact figures", "Fresh noise", "Veilpress", "Bound", "Result"], rows)
    if any(each["held"] and each["veilpress"] > each["bound"] for each in stored.results["attacks"]):
        yield BY_CHANCE


def _audit(outlook: Outlook, stored: Stored) -> Iterator[Block]:
    spec, rows = outlook.spec, list[list[Cell]]()
    audited = {each["product"]: each for each in stored.results["products"]}
    for name in outlook.costs:
        if each := audited.get(name):
            verdict = _verdict(each["passed"], "passed")
            if each["passed"] and each["plan"] != spec.plan(name):
                verdict = Verdict("the spec has changed since", "warn")
            rows.append([name, *(_number(each[key]) for key in ("epsilon_lower", "epsilon_claimed")), verdict])
        else:
            rows.append([name, "–", "–", Verdict("not audited", "warn")])
    outcome = "passed" if stored.results["passed"] else "FAILED"
    yield f"{'A quick' if stored.results['quick'] else 'An'} audit of the measuring code {outcome}, {_made(stored)}"
    yield ReportTable(["Product", "ε shown by attack", "ε claimed", "Result"], rows)


def _made(stored: Stored) -> str:
    return f"on {stored.time[:10]}, with Veilpress {stored.version}. The full report is at {stored.url}"


def _rate(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def _number(value: float | None) -> Cell:
    return "–" if value is None else value


def _verdict(good: bool, word: str) -> Verdict:
    return Verdict(word, "good") if good else Verdict("failed", "bad")
