"""`veilpress audit`."""

from argparse import ArgumentParser, Namespace


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spec", metavar="SPEC", nargs="?", help="without one, small products of each kind are audited")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--product", metavar="NAME", help="audit only this product")
    only.add_argument("--sql", metavar="SQL", help="audit this query of the dataset, in place of its products")
    parser.add_argument("--quick", action="store_true", help="one release and fewer draws, for CI")


def run(options: Namespace) -> None:
    from dataclasses import replace

    from veilpress.assess import reports
    from veilpress.assess.audit import auditing, report, subjects
    from veilpress.assess.audit.cleaning import cleaning_check
    from veilpress.assess.audit.file_formats import FORMATS
    from veilpress.assess.audit.from_files import file_checks
    from veilpress.assess.audit.linking import linking_checks
    from veilpress.cli import main
    from veilpress.errors import VerificationError
    from veilpress.home import Home
    from veilpress.progress import step

    chosen, audits = subjects.choose(options.spec, options.product, options.sql), []
    effort, private = auditing.QUICK if options.quick else auditing.FULL, Home.from_environment().private
    private.check()
    for each in chosen:
        period, formats = subjects.now(each.spec), each.quick_formats if options.quick else FORMATS
        with step(f"Auditing {each.name}"):
            audit = auditing.audit(each.spec, each.product, period, effort)
            from_files = file_checks(each.spec, each.product, period, formats, main)
            cleaning = [cleaning_check(each.spec, period), *linking_checks(each.spec, period)] if formats else []
            audit = replace(audit, product=each.name, checks=[*audit.checks, *from_files, *cleaning])
        audits.append(audit)
        print(f"{each.name} ({audit.kind})")
        for check in audit.checks:
            print(f"  {'passed' if check.passed else 'FAILED'}  {check.name}: {check.found}")

    spec = chosen[0].spec
    page = report.report(spec.title or spec.name, audits, options.quick)
    url = reports.store(private, spec.name, "audit", page, report.results(audits, options.quick))
    if failed := [audit.product for audit in audits if not audit.passed]:
        raise VerificationError(f"The audit of {', '.join(failed)} failed. Release nothing with this code. See {url}")
    print(f"The audit found nothing. The report is at {url}")
