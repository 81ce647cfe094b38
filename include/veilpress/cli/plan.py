"""`veilpress plan`."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from datetime import UTC, datetime

from veilpress.errors import UsageError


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
    from veilpress.assess.plan.page import page
    from veilpress.assess.plan.sweep import Goal, Ranges
    from veilpress.home import Home
    from veilpress.pipeline.run import Run
    from veilpress.spec.loading import load_spec
    from veilpress.spec.periods import Period
    from veilpress.spec.products.tables import TablesSpec

    home, spec = Home.from_environment(), load_spec(options.spec)
    now = Period.containing(datetime.now(UTC).date(), spec.period)
    planned = Run.of(home, spec, options.period or str(now), product=options.product)
    spec, period = planned.spec, planned.period
    products = {name: each for name in planned.products if isinstance(each := spec.products[name], TablesSpec)}
    if not products:
        raise UsageError(
            f'A plan simulates products of the kind tables, and "{options.product or spec.name}" has no tables. '
            '"veilpress report" explains the cost of any product.'
        )
    for name in products:
        planned.producer(name).check()

    outlook = Outlook.of(home, spec, period)
    if options.real_extract:
        rows = stand_in.real_extract(home, spec, period, options.stand_in)
    elif options.stand_in:
        charged = {charge.fingerprint for charge in outlook.all_charges}
        rows = stand_in.from_file(home, spec, period if options.period else None, options.stand_in, charged)
    else:
        rows = stand_in.simulated(spec, list(products.values()), options.units, options.rows)

    ranges, goal = Ranges(options.epsilon, options.k, options.sample), Goal(options.error, options.cells)
    for name in products:
        found = Findings.of(outlook, name, rows, ranges, goal, options.repeats)
        url = reports.store(home.private, spec.name, "plan", page(found), found.as_json())
        private = ["The ledger has recorded this use. The figures are in the private report alone."]
        print(f'The product "{name}", tried on {rows.description}:')
        for line in private if options.real_extract else found.advice():
            print(f"  {line}")
        print(f"The report is at {url}")
