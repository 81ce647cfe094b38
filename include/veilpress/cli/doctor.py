"""`veilpress doctor`."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="for scripts")


def run(options: Namespace) -> None:
    from veilpress.deployment.doctor import examine, raise_faults
    from veilpress.home import Home

    found = examine(Home.from_environment())
    print(json.dumps(list(map(asdict, found)), indent=2) if options.json else "\n".join(map(str, found)), flush=True)
    raise_faults(found)
