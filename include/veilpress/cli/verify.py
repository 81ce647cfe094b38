"""`veilpress verify`."""

import sys
from argparse import ArgumentParser, Namespace


def arguments(parser: ArgumentParser) -> None:
    store_arguments(parser)
    parser.add_argument("--full", action="store_true", help="download every file, each old version of the index too")


def store_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="a public store or one release: a folder, s3:// or http(s)://")
    parser.add_argument("--key", required=True, metavar="FILE", help="the publisher's public key, present or past")
    parser.add_argument(
        "--state", metavar="FILE", help="remember the store here: read only what is new, and refuse a rollback"
    )


def run(options: Namespace) -> None:
    from veilpress.consumer.verifying import verify

    verified = verify(options.url, options.key, state=options.state, full=options.full)
    for path in verified.releases:
        print(f"{'withdrawn' if path in verified.withdrawn else 'ok':<10}{path}")
    for note in verified.notes:
        print(f"note: {note}", file=sys.stderr)
    for said in verified.allowances:
        print(said)
    count = len(verified.releases)
    fresh = f" The index is good until {verified.expires}." if verified.expires else ""
    print(f"Verified {count} release{'s' * (count != 1)}; the publisher's key is {verified.key.id}.{fresh}")
