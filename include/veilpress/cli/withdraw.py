"""`veilpress withdraw`."""

from argparse import ArgumentParser, Namespace

from veilpress.errors import UsageError
from veilpress.spec.release_id import ReleaseId


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("release", metavar="RELEASE", help="its path, such as payroll/benchmarks/2024Q1/r1")
    parser.add_argument("--reason", required=True, metavar="TEXT", help="why; kept in the private journal")
    parser.add_argument("--notice", default="", metavar="TEXT", help="what readers are told; it is public")


def run(options: Namespace) -> None:
    from veilpress.home import Home
    from veilpress.publish.releasing import withdraw
    from veilpress.publish.restoring import lost_releases

    try:
        release = ReleaseId.from_path("/".join(options.release.rstrip("/").split("/")[-4:]))
    except ValueError:
        raise UsageError("Name a release by its path, DATASET/PRODUCT/PERIOD/rREVISION.") from None
    restored = withdraw(Home.from_environment(), release, options.reason, options.notice)
    print(f"{release} is withdrawn. Its charge stands.")
    if restored.lost:
        print(lost_releases(restored.lost))
