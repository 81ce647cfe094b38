"""The routes. Every one of them, and every address that is none, first needs Airflow's login."""

import secrets
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlencode

from airflow.api_fastapi.core_api.security import GetUserDep, get_user
from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from veilpress.airflow.connections import airflow_home
from veilpress.airflow.links import PREFIX, in_airflow, release_page
from veilpress.airflow.page.reports import ValidationReport, kept_reports
from veilpress.airflow.settings import settings
from veilpress.errors import UsageError, VeilpressError
from veilpress.progress import log
from veilpress.spec.release_id import ReleaseId
from veilpress.templates import templates

if TYPE_CHECKING:
    from veilpress.charge.statement import ChargeLine
    from veilpress.home import Home

_ROWS_A_PAGE = 500
_RELEASE = "/releases/{dataset}/{product}/{period}/r{revision:int}"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'"
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_templates = templates(__package__)
_templates.filters |= {"figure": "{:.3g}".format, "when": lambda time: time[:16].replace("T", " ")}

# FastAPI's own /docs and /openapi.json take no dependencies, so they are off, and fall to the last route.
app = FastAPI(dependencies=[Depends(get_user)], openapi_url=None, redirect_slashes=False)


@app.get("/")
def budget(user: GetUserDep) -> Response:
    # Every Airflow process loads the plugin, and only the API server needs the ledger's code.
    from veilpress.airflow.page.access import Access
    from veilpress.airflow.page.chart import chart
    from veilpress.airflow.page.deployment import deployed, open_requests
    from veilpress.charge.statement import unspent_caps

    home, known = airflow_home(), deployed()
    access, whole = Access(user, known.dags), home.ledger.statement()
    may_read, opened = cache(access.may_read), {account.name for account in whole.accounts}
    budgets = [budget for dataset, budget in sorted(known.budgets.items()) if may_read(dataset)]
    reports = kept_reports(home.private) if access.reads_reports else []
    return _page(
        "budget.html",
        statement=access.visible_part(whole, {budget.account for budget in budgets}),
        unopened={budget.account: unspent_caps(budget) for budget in budgets if budget.account not in opened},
        requests=open_requests(),
        reports=[report for report in reports if may_read(report.dataset)],
        report_in=ValidationReport.named_in,
        chart=chart,
        site_url=settings().site_url,
    )


@app.get("/reports/{rest:path}")
def validation_report(user: GetUserDep, rest: str) -> Response:
    from veilpress.airflow.page.access import Access
    from veilpress.airflow.page.deployment import deployed

    access, report = Access(user, deployed().dags), ValidationReport.at(f"reports/{rest}")
    if not access.reads_reports or (report and not access.may_read(report.dataset)):
        return _page("fault.html", 403, message="Reports are for the users in the setting [veilpress] report_readers.")
    content = airflow_home().private.get(report.key) if report else None
    if report is None or content is None:
        return _page("fault.html", 404, message="There is no such report. It may have expired.")
    log.warning("%s opened %s", user.get_name(), report.key)
    return Response(content, media_type=report.media_type, headers=_HEADERS)


@app.get(_RELEASE)
def release(request: Request, user: GetUserDep, page: Annotated[int, Query(ge=1)] = 1) -> Response:
    from veilpress.airflow.page.deployment import open_requests
    from veilpress.airflow.review import review
    from veilpress.publish.frozen import is_frozen

    home = airflow_home()
    line = _permitted(home, request, user)
    rows = slice((page - 1) * _ROWS_A_PAGE, page * _ROWS_A_PAGE)
    shown = review(home.private, line.release, rows) if is_frozen(home.private, line.release) else None
    url = getattr(home, shown.audience).url(line.release.path) if shown and line.state == "published" else None
    links: dict[str, Any] = {"url": url, "site_url": settings().site_url, "requests": open_requests()}
    return _page("release.html", line=line, shown=shown, page=page, rows=rows, **links)


@app.get(_RELEASE + "/{table}.csv")
def download(request: Request, user: GetUserDep, table: str) -> Response:
    from veilpress.publish.frozen import frozen_file, is_frozen, read_frozen

    home = airflow_home()
    wanted = _permitted(home, request, user).release
    frozen = read_frozen(home.private, wanted) if is_frozen(home.private, wanted) else None
    if frozen is None or frozen.audience != "public" or f"{table}.csv" not in frozen.files:
        raise HTTPException(404)
    content = frozen_file(home.private, wanted, frozen.files[f"{table}.csv"]["sha256"])
    return Response(content, media_type="text/csv", headers=_HEADERS | {"Content-Disposition": "attachment"})


@app.api_route("/{anything:path}", methods=["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
def nothing() -> None:
    raise HTTPException(404)


@app.exception_handler(VeilpressError)
def fault(request: Request, error: VeilpressError) -> Response:
    return _page("fault.html", 503, message=str(error))


@app.exception_handler(HTTPException)
async def to_login(request: Request, error: HTTPException) -> Response:
    """A visitor with a browser is sent to Airflow's login, and back here afterwards."""
    if error.status_code == 401 and request.method == "GET" and "text/html" in request.headers.get("accept", ""):
        return RedirectResponse(in_airflow(f"/api/v2/auth/login?{urlencode({'next': request.url.path})}"))
    return await http_exception_handler(request, error)


def _permitted(home: "Home", request: Request, user: Any) -> "ChargeLine":
    from veilpress.airflow.page.access import Access
    from veilpress.airflow.page.deployment import deployed

    try:
        wanted = ReleaseId.from_path("{dataset}/{product}/{period}/r{revision}".format_map(request.path_params))
    except UsageError:
        raise HTTPException(404) from None
    access = Access(user, deployed().dags)
    if not access.may_read(wanted.dataset):
        raise HTTPException(403)
    for account in home.ledger.statement().accounts:
        for line in account.charges:
            if line.release == wanted:
                if line.state != "published" and not access.may_review(wanted.dataset):
                    raise HTTPException(403)
                return line
    raise HTTPException(404)


def _page(template: str, status: int = 200, **values: Any) -> Response:
    links = {"budget_page": in_airflow(f"{PREFIX}/"), "release_page": release_page}
    nonce = secrets.token_urlsafe()
    policy = {"Content-Security-Policy": f"{_POLICY}; script-src 'nonce-{nonce}'"}
    text = _templates.get_template(template).render(nonce=nonce, **links, **values)
    return HTMLResponse(text, status, _HEADERS | policy)
