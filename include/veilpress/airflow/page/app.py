"""The routes. Every one of them, and every address that is none, first needs Airflow's login."""

from typing import TYPE_CHECKING, Annotated, Any

from airflow.api_fastapi.core_api.security import GetUserDep, get_user
from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.responses import HTMLResponse, Response

from veilpress.airflow.connections import airflow_home
from veilpress.airflow.links import PREFIX, in_airflow, release_page
from veilpress.airflow.settings import settings
from veilpress.errors import UsageError, VeilpressError
from veilpress.spec.release_id import ReleaseId
from veilpress.templates import templates

if TYPE_CHECKING:
    from veilpress.charge.statement import ChargeLine
    from veilpress.home import Home

_ROWS_A_PAGE = 500
_RELEASE = "/releases/{dataset}/{product}/{period}/r{revision:int}"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'",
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
    from veilpress.airflow.page.access import visible_part
    from veilpress.airflow.page.chart import chart

    statement = visible_part(airflow_home().ledger.statement(), user)
    return _page("budget.html", statement=statement, chart=chart, site_url=settings().site_url)


@app.get(_RELEASE)
def release(request: Request, user: GetUserDep, page: Annotated[int, Query(ge=1)] = 1) -> Response:
    from veilpress.airflow.review import review
    from veilpress.publish.frozen import is_frozen

    home = airflow_home()
    line = _permitted(home, request, user)
    rows = slice((page - 1) * _ROWS_A_PAGE, page * _ROWS_A_PAGE)
    shown = review(home.private, line.release, rows) if is_frozen(home.private, line.release) else None
    url = getattr(home, shown.audience).url(line.release.path) if shown and line.state == "published" else None
    return _page("release.html", line=line, shown=shown, url=url, page=page, rows=rows, site_url=settings().site_url)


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


def _permitted(home: "Home", request: Request, user: Any) -> "ChargeLine":
    from veilpress.airflow.page.access import may_read, may_review

    try:
        wanted = ReleaseId.from_path("{dataset}/{product}/{period}/r{revision}".format_map(request.path_params))
    except UsageError:
        raise HTTPException(404) from None
    if not may_read(user, wanted.dataset):
        raise HTTPException(403)
    for account in home.ledger.statement().accounts:
        for line in account.charges:
            if line.release == wanted:
                if line.state != "published" and not may_review(user, wanted.dataset):
                    raise HTTPException(403)
                return line
    raise HTTPException(404)


def _page(template: str, status: int = 200, **values: Any) -> Response:
    links = {"budget_page": in_airflow(f"{PREFIX}/"), "release_page": release_page}
    return HTMLResponse(_templates.get_template(template).render(**links, **values), status, _HEADERS)
