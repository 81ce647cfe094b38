"""The HTTP API. Every request, whatever becomes of it, passes `Api.__call__` and is logged before it is answered."""

import math
from dataclasses import asdict, dataclass
from importlib.resources import files

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from veilpress.errors import UnavailableError, UsageError
from veilpress.products.model.forecaster import InputError
from veilpress.progress import log
from veilpress.serve import bodies
from veilpress.serve.access_log import AccessLog
from veilpress.serve.limits import Limits
from veilpress.serve.standing import Standing, Watch
from veilpress.serve.tokens import Token, digest_of

_MOST_BYTES = 2**20
_REFUSALS_PER_MINUTE = 60
_FORM = {
    "/": ("form.html", "text/html"),
    "/form.js": ("form.js", "text/javascript"),
    "/form.css": ("form.css", "text/css"),
}
"""Open to all. The form learns about the model only once it has a token."""
_METHODS = dict.fromkeys([*_FORM, "/health", "/v1/model"], "GET") | {"/v1/predict": "POST"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@dataclass
class _Access:
    client: str
    method: str
    path: str | None
    """None if it is not one of ours, since a mistyped address might hold a token."""
    token: str | None = None
    version: str | None = None
    forecasts: int = 0


class _RefusalError(Exception):
    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        self.response = JSONResponse({"error": message}, status, headers)


class Api:
    def __init__(self, watch: Watch, access_log: AccessLog) -> None:
        self._watch, self._log = watch, access_log
        self._by_token, self._by_client = Limits(), Limits()
        self._form = {path: (files("veilpress.serve") / name).read_bytes() for path, (name, _) in _FORM.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, path = Request(scope, receive), scope["path"]
        access = _Access(
            request.client.host if request.client else "", request.method, path if path in _METHODS else None
        )
        try:
            response = await self._answer(request, access)
        except _RefusalError as refusal:
            response = refusal.response
        except InputError as error:
            response = JSONResponse({"error": str(error), "feature": error.feature, "row": error.row}, 422)
        except Exception as error:
            log.error("A fault in Veilpress (%s). Please report it.", type(error).__name__)
            response = JSONResponse({"error": "A fault in the server. Tell its operator."}, 500)
        try:
            self._log.write(**asdict(access), status=response.status_code)
        except UnavailableError as error:
            log.error("%s", error)
            response = _unavailable().response
        response.headers.update(_HEADERS)
        await response(scope, receive, send)

    async def _answer(self, request: Request, access: _Access) -> Response:
        if access.path is None:
            raise _RefusalError(404, "There is nothing here. The API is GET /v1/model and POST /v1/predict.")
        if request.method != (method := _METHODS[access.path]):
            raise _RefusalError(405, f"Use {method}.", {"Allow": method})
        if access.path in _FORM:
            return Response(self._form[access.path], media_type=_FORM[access.path][1])
        standing = await self._watch.standing()
        if access.path == "/health":
            return JSONResponse({"serving": bool(standing.version)}, 200 if standing.version else 503)

        self._authenticate(request, standing, access)
        body = await _body(request)
        # A slow client may have outlasted its token or the version.
        standing = await self._watch.standing()
        token = self._authenticate(request, standing, access)
        if standing.version is None:
            raise _unavailable()
        access.version = standing.version.name
        if access.path == "/v1/model":
            self._take(token, 1)
            return JSONResponse(bodies.description(standing.version))
        try:
            asked = bodies.parse(body)
        except UsageError as error:
            self._take(token, 1)
            raise _RefusalError(400, str(error)) from None
        count = len(bodies.rows_of(asked))
        if count > token.per_minute:
            self._take(token, 1)
            raise _RefusalError(413, f"This token may ask for {token.per_minute} forecasts a minute. Send fewer.")
        self._take(token, count)
        response = JSONResponse(bodies.forecasts(standing.version, asked))
        access.forecasts = count
        return response

    def _authenticate(self, request: Request, standing: Standing, access: _Access) -> Token:
        if standing.tokens is None:
            raise _unavailable()
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        token = standing.tokens.get(digest_of(secret.strip())) if scheme.lower() == "bearer" else None
        access.token = token.name if token else None
        if token and token.state == "valid":
            return token
        if wait := self._by_client.take(access.client, 1, _REFUSALS_PER_MINUTE):
            raise _too_many("Too many requests without a valid token.", wait)
        message = f"The token is {token.state}." if token else 'Send a valid token as "Authorization: Bearer TOKEN".'
        raise _RefusalError(401, message, {"WWW-Authenticate": "Bearer"})

    def _take(self, token: Token, amount: int) -> None:
        if wait := self._by_token.take(token.name, amount, token.per_minute):
            raise _too_many(f"This token may ask for {token.per_minute} forecasts a minute.", wait)


async def _body(request: Request) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > _MOST_BYTES:
                raise _RefusalError(413, f"The body is over {_MOST_BYTES:,} bytes. Send fewer forecasts at once.")
    except ClientDisconnect:
        raise _RefusalError(400, "The body was cut short.") from None
    return bytes(body)


def _too_many(message: str, wait: float) -> _RefusalError:
    seconds = math.ceil(wait)
    return _RefusalError(429, f"{message} Try again in {seconds} s.", {"Retry-After": str(seconds)})


def _unavailable() -> _RefusalError:
    return _RefusalError(503, "No model can be served now. The server's log tells its operator why.")
