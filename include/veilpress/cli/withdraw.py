"""`veilpress withdraw`."""

from argparse import ArgumentParser, Namespace

from veilpress.errors import UsageError
from veilpress.spec.release_id import SUPPLEMENT, ReleaseId


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("release", metavar="RELEASE", help="its path, such as payroll/benchmarks/2024Q1/r1")
    parser.add_argument("--reason", required=True, metavar="TEXT", help="why; kept in the private journal")
    parser.add_argument("--notice", default="", metavar="TEXT", help="what readers are told; it is public")


def run(options: Namespace) -> None:
    from veilpress.home import Home
    from veilpress.pipeline.supplements import made_from
    from veilpress.publish.releasing import withdraw
    from veilpress.publish.restoring import lost_releases

    try:
        release = ReleaseId.from_path("/".join(options.release.rstrip("/").split("/")[-4:]))
    except ValueError:
        raise UsageError("Name a release by its path, DATASET/PRODUCT/PERIOD/rREVISION.") from None
    home = Home.from_environment()
    restored = withdraw(home, release, options.reason, options.notice)
    print(f"{release} is withdrawn. Its charge stands.")
    others = [each for each in home.ledger.published(release.dataset, release.product) if each.period == release.period]
    if others and max(others) < release:
        print(f"{max(others)} now stands in its place, and readers get its figures. Withdraw it too if it is wrong.")
    for charge in made_from(home, release):
        if charge.kind == SUPPLEMENT:
            withdraw(home, charge.release, options.reason, f"It was worked out from {release}, which is withdrawn.")
            print(f"{charge.release} was worked out from it, and is withdrawn too.")
        else:
            print(
                f"{charge.release} has a year's figures that include it. Withdraw that too, or release "
                f"{release.period} again: once a revision of it stands, they are worked out afresh at no further cost."
            )
    if restored.lost:
        print(lost_releases(restored.lost))
