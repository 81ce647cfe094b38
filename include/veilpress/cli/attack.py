"""`veilpress attack`."""

from argparse import ArgumentParser, Namespace


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spec", metavar="SPEC", nargs="?", help="without one, the payroll example is attacked")
    parser.add_argument("--period", metavar="P", help="use this period's extract in place of simulated data")
    parser.add_argument("--input", metavar="FILE", help="use this file in place of simulated data")
    parser.add_argument("--product", metavar="NAME", help="the product of tables to attack, if not the first")
    parser.add_argument("--quick", action="store_true", help="fewer guesses, and at most six releases of a series")


def run(options: Namespace) -> None:
    import numpy as np

    from veilpress.assess import reports
    from veilpress.assess.attack import population, report, suite
    from veilpress.assess.attack.game import AttackGame
    from veilpress.assess.attack.scoring import BY_CHANCE
    from veilpress.demo.project import SPECS
    from veilpress.errors import UsageError, VerificationError
    from veilpress.home import Home
    from veilpress.spec.loading import load_spec
    from veilpress.spec.periods import Period

    simulated = options.period is None and options.input is None
    if not simulated and options.spec is None:
        raise UsageError("--period and --input choose an extract, so name the spec that reads it too.")
    spec, home = load_spec(options.spec or SPECS / "example_payroll.yaml"), Home.from_environment()
    product = population.attacked_product(spec, options.product)
    period = None if options.period is None else Period.parse(options.period, spec.period)
    spec = spec.at(period) if period else spec
    home.private.check()
    values = population.simulated() if simulated else population.of_extract(spec, product, period, options.input, home)

    game = AttackGame(spec, product, values, np.random.default_rng())
    found = suite.run_attacks(
        game, *((1, 6, min(6, game.series_length)) if options.quick else (6, 40, game.series_length))
    )
    page, results = report.report(game, found, simulated), report.results(game, found, simulated)
    url = reports.store(home.private, spec.name, "attack", page, results)

    if simulated:  # On a real extract even the rates stay in the private store.
        print(f"{'Guessed right':<24}{'Exact':>8}{'Fresh noise':>14}{'Veilpress':>12}{'Bound':>8}")
        for each in found.outcomes:
            rates = "{:>8}{:>14}{:>12}".format(*each.rates)
            print(f"{each.name:<24}{rates}{each.bound:>8.0%}  {each.doubt or ''}".rstrip())
        if any(each.is_lucky for each in found.outcomes):
            print(BY_CHANCE)
    if broken := [each.name.lower() for each in found.outcomes if not each.held]:
        raise VerificationError(f"The ledger's bound did not hold against: {', '.join(broken)}. See {url}")
    print(f"The ledger's bound held against every attack. The report is at {url}")
