"""Whether a budget is running low. A window that a steady schedule fills to the brim each year is not."""

from veilpress.charge.statement import Account
from veilpress.spec.periods import Period


def warning_of_low_budget(account: Account, dataset: str, low: int) -> str | None:
    """A warning, if a cap would refuse the schedule after at most `low` further periods of the dataset."""
    charged = [line.release.period for line in account.charges if line.dataset == dataset]
    if account.runs_out is None or not charged:
        return None
    latest, refused = max(charged, key=lambda period: period.last_month), Period.parse(account.runs_out)
    further = max((refused.last_month - latest.last_month - 1) // latest.months, 0)
    if further > low:
        return None
    way_out = "Lower the cost of the periods that are left. Raising a lifetime cap later weakens the promise."
    if account.allowance_runs_out == account.runs_out:
        way_out = "The allowance is never renewed: from then on, releases need ordinary charges alone."
    return (
        f"The {account.first_limit} has room for {further or 'no'} more {latest.frequency}{'s' * (further != 1)} of "
        f"{dataset}, and would refuse {refused}. {way_out}"
    )
