"""`veilpress move`."""

from argparse import ArgumentParser, Namespace


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("store", choices=("private", "restricted", "public"), help="which store")
    parser.add_argument("url", metavar="URL", help="its new place, which is empty: a folder or s3://BUCKET/PREFIX")


def run(options: Namespace) -> None:
    from veilpress.charge.identity import variable
    from veilpress.deployment.moving import move_store
    from veilpress.home import Home
    from veilpress.progress import step

    home = Home.from_environment()
    with step(f"Copying the {options.store} store"):
        new = move_store(home, options.store, options.url)
    print(f"The {options.store} store is now {new.url()}. Set {variable(options.store)}, or its Connection, to that.")
    print(f"{home.store(options.store).url()} is refused from now on. Delete it once you no longer need it.")
