"""Seeded walks through the ledger's states, beside a model that keeps a list and adds it all up afresh each time."""

import random
from collections import Counter
from dataclasses import dataclass, field, replace
from fractions import Fraction

import pytest

from harness.ledgers import budget, cap, drawing, request
from veilpress.charge.accounting import rho_for
from veilpress.charge.cost import Cost
from veilpress.charge.ledger import Amendment
from veilpress.errors import LedgerError
from veilpress.spec.budget import ALLOWANCE_LASTS
from veilpress.spec.periods import Period

DATASETS = {"payroll": "quarter", "forecast": "quarter", "hours": "month", "census": "year"}
START = Period.parse("2021").first_month


def periods_of(asked):
    return {asked.release.period, *asked.also_reads}


def months_of(period):
    return set(range(period.first_month, period.last_month + 1))


def passes(limit, charged, asked, reserved):
    counted = [
        each
        for each in (*charged, asked)
        if limit.product in (None, each.release.product) and limit.analyst in (None, each.analyst)
    ]
    groups = [counted]
    besides = 0 if limit.months or limit.product or limit.analyst else reserved
    if limit.months:
        groups = []
        for start in range(START - 40, START + 60):
            window = set(range(start, start + limit.months))
            inside = [(each, period) for each in counted for period in periods_of(each) if window & months_of(period)]
            if any(start % period.months == 0 for _, period in inside):
                groups.append(list({id(each): each for each, _ in inside}.values()))
    return any(
        besides + sum(each.cost.rho for each in group) > rho_for(limit.epsilon, limit.delta - limit.delta_reserve)
        or sum(each.cost.delta for each in group) > limit.delta_reserve
        for group in groups
        if any(each is asked for each in group)
    )


@dataclass
class Model:
    caps: dict = field(default_factory=dict)
    charged: list = field(default_factory=list)
    allowed: set = field(default_factory=set)
    reserved: dict = field(default_factory=dict)

    def allowance_with(self, asked):
        own = Fraction(asked.budget.allowance.rho) if asked.cost.individual else 0
        return self.reserved.get(asked.budget.account) or own

    def conflicts(self, terms, *more):
        drawn = (each for each in (*self.charged, *more) if each.budget.account == terms.account)
        products = {each.release.product for each in drawn if each.cost.individual}
        return bool(products) and any(limit.months or limit.product in products for limit in terms.caps)

    def verdict(self, asked):
        """A word of the refusal, or else "new" or "replay"."""
        release, account = asked.release, asked.budget.account
        own = [each for each in self.charged if each.release.dataset == release.dataset]
        if any(each.budget.account != account for each in own):
            return "bound"
        for each in own:
            if each.release == release:
                return "replay" if (each.plan, each.fingerprint) == (asked.plan, asked.fingerprint) else "for another"
        if release.revision > 1 and all(
            each.release != replace(release, revision=release.revision - 1) for each in own
        ):
            return "skip"
        users = [each for each in self.charged if each.fingerprint == asked.fingerprint]
        accepted = {(each.budget.account, each.release.dataset, each.release.period) for each in users} | self.allowed
        if (account, release.dataset, release.period) not in accepted and any(
            (each.budget.account, each.release.period) != (account, release.period) or each.plan == asked.plan
            for each in users
        ):
            return "--allow-reuse"
        charged = [each for each in self.charged if each.budget.account == account]
        terms, reserved = self.caps.get(account, asked.budget), self.allowance_with(asked)
        if self.conflicts(terms, asked):
            return "cannot have both"
        if sum(each.relative_cost.allowance for each in (*charged, asked) if each.cost.individual) > ALLOWANCE_LASTS:
            return "used up"
        return "needs" if any(passes(limit, charged, asked, reserved) for limit in terms.caps) else "new"


def some_budget(rng, account, windows):
    """`windows` is the chance that it may have window caps."""
    reserve = {"delta_reserve": 4e-7}
    optional = [
        cap(rng.choice([4, 5]), months=12, **reserve),
        cap(3, months=rng.choice([1, 4, 6]), **reserve),
        cap(4, months=18, product="pay", **reserve),
        cap(5, product="model"),
        cap(2, analyst="first", **reserve),
    ]
    chosen = rng.sample(optional, 3) if rng.random() < windows else rng.sample(optional[3:], 1)
    return budget(cap(rng.choice([7, 12]), **reserve), *chosen, account=account)


def some_period(rng, dataset):
    first = Period(START, DATASETS[dataset])
    return first.shifted(rng.randrange(36 // first.months))


def with_caps(asked, terms):
    return replace(asked, budget=terms.model_copy(update={"allowance": asked.budget.allowance}))


def some_request(rng, model, windows):
    if model.charged and rng.random() < 0.3:
        old = rng.choice(model.charged)
        asked = replace(old, release=replace(old.release, revision=old.release.revision + rng.choice([0, 0, 1, 2])))
        asked = replace(asked, **rng.choice([{}, {}, {"plan": "edited"}, {"fingerprint": "corrected"}]))
        return with_caps(asked, model.caps[old.budget.account])
    dataset = rng.choice(list(DATASETS))
    period, account = some_period(rng, dataset), "others" if rng.random() < 0.1 else "employers"
    terms = model.caps.get(account) or some_budget(rng, account, windows)
    if windows < 1 and rng.random() < 0.4:
        product, allowance = rng.choice(["pay", "pay", "model"]), rng.choice(["0.3", "0.5", "0.9"])
        return with_caps(drawing(period, "0.02", allowance, takes="0.25", dataset=dataset, product=product), terms)
    return request(
        period,
        dataset=dataset,
        product=rng.choice(["pay", "model"]),
        budget=terms,
        cost=Cost(Fraction(rng.choice([1, 2, 3, 5, 9]), 70), Fraction(rng.random() < 0.2, 10**7)),
        fingerprint=f"rows of {period if rng.random() < 0.85 else 'any period'}",
        also_reads=tuple(some_period(rng, dataset) for _ in range(rng.choice([0, 0, 0, 2]))),
        analyst=rng.choice([None, None, "first", "second"]),
    )


@pytest.mark.parametrize(
    ("site", "seed", "windows"),
    [("sqlite", 0, 1), ("sqlite", 3, 0.4), ("postgres", 0, 1), ("postgres", 3, 0.4)],
    indirect=["site"],
)
def test_the_ledger_does_what_the_model_does(site, ledger, seed, windows):
    """Where not every budget has windows, some releases draw on an allowance."""
    rng, model, seen = random.Random(seed), Model(), Counter()
    back_up = site.back_up()
    for _ in range(130):
        action = rng.choices(["charge", "preview", "amend", "withdraw", "back up", "restore"], [40, 4, 3, 2, 1, 1])[0]
        if action in ("charge", "preview"):
            asked = some_request(rng, model, windows)
            seen[verdict := model.verdict(asked)] += 1
            attempt = ledger.charge_all if action == "charge" else ledger.preview
            if verdict not in ("new", "replay"):
                with pytest.raises(LedgerError, match=verdict):
                    attempt([asked])
            elif attempt([asked]) and (action, verdict) == ("charge", "new"):
                model.caps.setdefault(asked.budget.account, asked.budget)
                model.reserved[asked.budget.account] = model.allowance_with(asked)
                model.charged.append(asked)
        elif action == "amend" and model.charged:
            old = rng.choice(model.charged)
            dataset, account = old.release.dataset, old.budget.account
            terms, period = some_budget(rng, account, windows), some_period(rng, dataset)
            amendment = Amendment(dataset, terms, "Agreed", allow_reuse=(period,), drop_caps=True)
            if model.conflicts(terms):
                seen["refused amendment"] += 1
                with pytest.raises(LedgerError, match="cannot have both"):
                    ledger.amend(amendment)
            else:
                ledger.amend(amendment)
                model.caps[account] = terms
                model.allowed.add((account, dataset, period))
        elif action == "withdraw" and model.charged:
            ledger.withdraw(rng.choice(model.charged).release, "Wrong")
        elif action == "back up":
            back_up = site.back_up()
        elif action == "restore":
            site.restore(back_up)
            ledger.rebuild()

    assert {"new", "replay", "needs", "bound", "for another", "skip", "--allow-reuse"} <= seen.keys()
    assert windows == 1 or {"cannot have both", "refused amendment", "used up"} <= seen.keys()
    assert ledger.verify().not_copied == 0
    accounts = ledger.statement().accounts
    assert [account.name for account in accounts] == sorted(model.caps)
    for account in accounts:
        charged = [each for each in model.charged if each.budget.account == account.name]
        reserved = model.reserved[account.name]
        assert (account.allowance or 0) == float(reserved)
        assert account.lifetime.rho == float(reserved + sum(each.cost.rho for each in charged))
        shares = [float(reserved / 4 if each.cost.individual else 0) for each in charged]
        assert [line.individual for line in account.charges] == shares
        mirrored = [entry.release for entry in site.mirror(account.name) if entry.type == "charge"]
        assert mirrored == [line.release for line in account.charges] == [each.release for each in charged]
