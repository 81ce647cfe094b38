"""`veilpress up`."""

import os
import signal
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from importlib.util import find_spec

from veilpress.errors import UsageError


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8080, metavar="N", help="the UI's port on 127.0.0.1 (8080)")
    parser.add_argument(
        "--start-year", type=int, metavar="YEAR", help="the first year of the examples' simulated extracts (2024)"
    )


def run(options: Namespace) -> None:
    own_specs = os.environ.get("VEILPRESS_SPECS")
    if own_specs and options.start_year is not None:
        raise UsageError("--start-year is for the examples, and VEILPRESS_SPECS names other specs. Leave one out.")
    if find_spec("airflow") is None:
        raise UsageError('Airflow is not installed. Install Veilpress with its extra "airflow".')

    from veilpress.airflow.launcher import USER, LocalAirflow, claim_port
    from veilpress.demo import project
    from veilpress.demo.examples import simulate_until_today
    from veilpress.home import Home
    from veilpress.pipeline.setup import initialise

    port = claim_port(options.port)
    home = Home.from_environment()
    initialise(home)
    root = project.ROOT
    if not project.IS_CHECKOUT:
        project.copy_project(root := home.folder / "project")
    examples = None if own_specs else simulate_until_today(root, options.start_year)
    airflow = LocalAirflow(home.folder / "airflow", root, port, {"VEILPRESS_HOME": str(home.folder)})

    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), airflow.claimed():
        airflow.migrate()
        with airflow.running():
            print(f"Airflow is at {airflow.url}\nLog in as {USER} with the password {airflow.password}")
            print(f"Specs are read from {own_specs or root / 'include' / 'specs'}. Releases go to {home.public.url()}")
            if examples:
                print(f"The example DAGs have simulated extracts for {examples}.")
            print("Press Ctrl-C to stop.", flush=True)
            while True:
                time.sleep(1)
                airflow.restart_stopped()
    print("Airflow has stopped.")
