"""Middleware for the API server, which stands between three forms of Airflow's UI and its REST API.

Only a browser's requests carry an `Origin`. A script's backfills and triggers pass untouched, and so does anything
about another DAG.
"""

import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from veilpress.errors import VeilpressError

T = TypeVar("T")

_BACKFILL = re.compile(r"POST .*/api/v2/backfills")
_TRIGGER = re.compile(r"POST .*/api/v2/dags/(?P<dag_id>[^/]+)/dagRuns")
_ANSWER = re.compile(
    r"PATCH .*/api/v2/dags/(?P<dag_id>[^/]+)/dagRuns/(?P<run_id>[^/]+)/taskInstances/(?P<task_id>[^/]+)"
    r"/(?P<map_index>-?\d+)/hitlDetails"
)
_UNNAMED_STATUS = 460
"""Beside a request for approval, the UI shows only the name of a status that it knows, and the body of any other."""
_BROKEN = (
    "Your answer was not taken, because this DAG or its spec is broken: see Dag Import Errors. The request stays open. "
    "Answer again once that is mended."
)


class FormMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        line = f"{scope['method']} {scope['path']}" if scope["type"] == "http" else ""
        route = next(filter(None, (each.fullmatch(line) for each in (_BACKFILL, _TRIGGER, _ANSWER))), None)
        concerns_us = route and (route.re is _ANSWER or "origin" in Headers(scope=scope))
        if not (route and concerns_us and (user := await _user(Request(scope)))):
            await self.app(scope, receive, send)
            return

        # Every Airflow process loads the plugin, and only the API server needs these.
        from veilpress.airflow.page.access import may_read_dag
        from veilpress.airflow.plugin import forms

        content = await Request(scope, receive).body()
        body = await _unless_malformed(lambda: dict(json.loads(content))) or {}
        if route.re is _BACKFILL:
            try:
                fault = await _unless_malformed(
                    lambda: may_read_dag(user, body["dag_id"]) and forms.backfill_fault(body)
                )
            except VeilpressError as error:
                fault = f"Nothing was started. {error}"
            if fault:
                await JSONResponse({"detail": fault}, 400)(scope, receive, send)
                return
        elif route.re is _TRIGGER:
            if run_id := await _if_possible(lambda: forms.run_id(route["dag_id"], body)):
                content = json.dumps(body | {"dag_run_id": run_id}).encode()
                MutableHeaders(scope=scope)["content-length"] = str(len(content))
        elif await _if_possible(
            lambda: may_read_dag(user, route["dag_id"]) and forms.is_unanswerable(route.groupdict())
        ):
            await _conflict(_BROKEN, scope)(scope, receive, send)
            return
        elif fault := await _if_possible(lambda: forms.answer_fault(route.groupdict(), body, user.get_name())):
            # Airflow still takes the answer, which closes the request. Only its "successful" is replaced.
            send = _replacing_success(_conflict(fault, scope), scope, receive, send)
        await self.app(scope, _replaying(content, receive), send)


def _conflict(reason: str, scope: Scope) -> JSONResponse:
    return JSONResponse({"detail": reason}, _UNNAMED_STATUS if "origin" in Headers(scope=scope) else 409)


async def _user(request: Request) -> Any:
    """None for a visitor, whom Airflow turns away itself."""
    from airflow.api_fastapi.core_api.security import bearer_scheme, get_user

    try:
        return await get_user(request, None, await bearer_scheme(request))
    except HTTPException:
        return None


async def _unless_malformed(work: Callable[[], T]) -> T | None:
    """Airflow refuses a malformed body itself, in its own words."""
    try:
        return await run_in_threadpool(work)
    except (KeyError, TypeError, ValueError, AttributeError):
        return None


async def _if_possible(work: Callable[[], T]) -> T | None:
    """For what only informs: the run's tasks report the same fault."""
    try:
        return await _unless_malformed(work)
    except VeilpressError:
        return None


def _replaying(content: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": content}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again


def _replacing_success(response: JSONResponse, scope: Scope, receive: Receive, send: Send) -> Send:
    replaced = False

    async def instead(message: Message) -> None:
        nonlocal replaced
        if message["type"] == "http.response.start" and message["status"] == 200:
            replaced = True
            await response(scope, receive, send)
        elif not replaced:
            await send(message)

    return instead
