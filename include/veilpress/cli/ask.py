"""`veilpress ask`: `query` in its restricted mode. A wrapper fixes the first two words, and no flag can change them."""

import sys
from argparse import ArgumentParser, Namespace

from veilpress.cli.query import question_arguments


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spec", metavar="SPEC", help="the spec's YAML file, which the operator's wrapper gives")
    parser.add_argument("analyst", metavar="ANALYST", help="whose cap it counts against, which the wrapper gives too")
    question_arguments(parser)


def run(options: Namespace) -> None:
    from veilpress.validate.verdict import warm_up

    warm_up()

    from veilpress.home import Home
    from veilpress.pipeline import restricted
    from veilpress.pipeline.asked import Asked
    from veilpress.publish.table_files import as_csv
    from veilpress.spec.loading import load_spec

    cost = {"rho": options.rho, "epsilon": options.epsilon}
    asked = Asked.of(load_spec(options.spec), options.sql, options.period, analyst=options.analyst, **cost)
    answer = restricted.answer(Home.from_environment(), asked)
    answer.log_remarks()
    sys.stdout.write(as_csv(answer.table).decode())
