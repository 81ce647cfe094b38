"""`veilpress plan`."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from datetime import UTC, datetime

from veilpress.errors import UsageError

_MOST_YEARS = 100


def _between(low: float, high: float, read: Callable[[str], float], wanted: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = read(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise ArgumentTypeError(f'"{text}" is not {wanted}')
        return value

    return parse


def _share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def arguments(parser: ArgumentParser) -> None:
    share = _between(1e-6, 1, _share, "a share above 0 and up to 1, such as 0.05 or 5%")
    count = _between(1, 10**9, int, "a whole number from 1 to a billion")
    size = _between(0, 10**9, int, "a whole number from 0 to a billion")
    epsilon = _between(0.01, 1000, float, "a number from 0.01 to 1000")
    add = parser.add_argument
    add("spec", metavar="SPEC", help="the spec's YAML file")
    add("--product", metavar="NAME", help="plan this product alone, not every one of the kind tables")
    add("--error", type=share, default=0.05, metavar="SHARE", help="the error for each statistic to meet (default 5%%)")
    add("--cells", type=share, default=0.5, metavar="SHARE", help="of those with k units, to publish (default 50%%)")
    add("--units", type=count, metavar="N", help="simulate this many units; by default a guess from the cells")
    add("--rows", type=count, metavar="N", help="simulate this many rows; by default five for each unit")
    add("--stand-in", metavar="FILE", help="use public or made-up rows, in the extract's format")
    add("--real-extract", action="store_true", help="use the real rows, which the ledger records; needs --period")
    add("--period", metavar="P", help="the period of the rows and of the code lists")
    add("--epsilon", type=epsilon, nargs="+", default=(), metavar="E", help="values of one release's ε to start from")
    add("--k", type=size, nargs="+", default=(), metavar="K", help="values of min_units to try")
    add("--sample", type=share, nargs="+", default=(), metavar="SHARE", help="sampling rates to try")
    add("--repeats", type=count, metavar="N", help="simulated releases for each setting; by default 3 to 30")
    years = _between(0, _MOST_YEARS, int, f"a whole number from 0 to {_MOST_YEARS}")
    fraction = _between(0, 1, _share, "a share from 0 to 1, such as 0.2 or 20%")
    add("--years", type=years, metavar="N", help="simulate a series this long; by default the periods of its cost")
    add("--returning", type=fraction, metavar="SHARE", help="of a period's units, those that were in the one before")
    add("--drift", type=fraction, metavar="SHARE", help="how far a cell's values move in a year (default 2%%)")


def run(options: Namespace) -> None:
    if options.real_extract and not options.period:
        raise UsageError("--real-extract needs the extract's --period.")
    if (options.units or options.rows) and (options.stand_in is not None or options.real_extract):
        raise UsageError("--units and --rows size a simulation. Leave them out with --stand-in or --real-extract.")
    if options.stand_in == "":
        raise UsageError("--stand-in is empty. Name a file.")

    from veilpress.assess import reports
    from veilpress.assess.outlook import Outlook
    from veilpress.assess.plan import stand_in
    from veilpress.assess.plan.findings import Findings
    from veilpress.assess.plan.forecast import Horizon, forecast
    from veilpress.assess.plan.page import page
    from veilpress.assess.plan.series_findings import SeriesFindings
    from veilpress.assess.plan.sweep import Goal, Ranges
    from veilpress.assess.plan.turnover import DRIFT
    from veilpress.home import Home
    from veilpress.pipeline.run import Run
    from veilpress.spec.loading import load_spec
    from veilpress.spec.periods import Period
    from veilpress.spec.products.tables import TablesSpec

    home, spec = Home.from_environment(), load_spec(options.spec)
    now = Period.containing(datetime.now(UTC).date(), spec.period)
    planned = Run.of(home, spec, options.period or str(now), product=options.product)
    written, spec, period = spec, planned.spec, planned.period
    products = {name: each for name in planned.products if isinstance(each := spec.products[name], TablesSpec)}
    if not products:
        raise UsageError(
            f'A plan simulates products of the kind tables, and "{options.product or spec.name}" has no tables. '
            '"veilpress report" explains the cost of any product.'
        )
    for name in products:
        planned.producer(name).check()
    paced = max(product.cost.periods or 0 for product in products.values())
    releases = paced if options.years is None else options.years * 12 // period.months
    if not releases and (options.returning is not None or options.drift is not None):
        raise UsageError("--returning and --drift describe a series. Say how long it is with --years.")

    outlook = Outlook.of(home, spec, period)
    if options.real_extract:
        rows = stand_in.real_extract(home, written, period, options.stand_in)
    elif options.stand_in:
        charged = {charge.fingerprint for charge in outlook.all_charges}
        rows = stand_in.from_file(
            home, written if options.period else spec, period if options.period else None, options.stand_in, charged
        )
    else:
        rows = stand_in.simulated(spec, list(products.values()), options.units, options.rows)

    ranges, goal = Ranges(options.epsilon, options.k, options.sample), Goal(options.error, options.cells)
    findings = {name: Findings.of(outlook, name, rows, ranges, goal, options.repeats) for name in products}
    horizon = Horizon(period, releases, options.returning, DRIFT if options.drift is None else options.drift)
    # A year of the series is to have as many releases as a setting has repeats.
    runs = math.ceil(max(found.repeats for found in findings.values()) * period.months / 12)
    settings = {name: found.sweep.own.setting for name, found in findings.items()}
    forecasts = forecast(written, settings, rows, horizon, runs) if releases else {}
    for name, found in findings.items():
        series = SeriesFindings(found, forecasts[name]) if releases else None
        results = found.as_json() | {"series": series and series.as_json()}
        url = reports.store(home.private, spec.name, "plan", page(found, series), results)
        later = series.advice() if series else ["That is a first release. To see the series, add --years 10."]
        private = ["The ledger has recorded this use. The figures are in the private report alone."]
        print(f'The product "{name}", tried on {rows.description}:')
        for line in private if options.real_extract else [*found.advice(), *later]:
            print(f"  {line}")
        print(f"The report is at {url}")
