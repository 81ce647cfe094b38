"""Fixtures for a real S3 server, and a proxy in front of it that misbehaves on request."""

import threading
from collections.abc import Callable
from contextlib import suppress
from email.message import Message
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal

import pytest

from harness.s3 import S3Server, seaweed
from tests.support.programs import program

Fault = Literal["error", "timeout", "lost_answer", "cut_body", "denied"]

STATUSES = {"InvalidRequest": 400, "AccessDenied": 403, "PreconditionFailed": 412}


class FaultyProxy:
    """`error` answers 500 and `timeout` nothing; `lost_answer` passes the request on, and then answers 500.

    `denied` answers as a bucket's policy does.
    """

    def __init__(self, server: S3Server) -> None:
        self.ignores_conditions = False
        self.refuses: Callable[[str, Message], str | None] = lambda method, headers: None
        """Picks the error code, if any, that another make of server has for a request with these headers."""
        self.choose: Callable[[str, str], Fault | None] = lambda method, path: None
        """Picks the fault, if any, for each request."""
        self.injected = 0
        self._upstream = server.endpoint.removeprefix("http://")
        self._lock = threading.Lock()
        self._listener = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.server = S3Server(f"http://127.0.0.1:{self._listener.server_port}", server.access_key, server.secret_key)

    def fail(self, fault: Fault, *, method: str = "PUT", path: str = "", times: int = 1, after: int = 0) -> None:
        """Let `after` matching requests through, and spoil the next `times`."""
        plan = iter([None] * after + [fault] * times)
        self.choose = lambda asked, where: next(plan, None) if asked == method and path in where else None

    def __enter__(self) -> "FaultyProxy":
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown()
        self._listener.server_close()

    def _forward(self, method: str, path: str, headers: dict[str, str], body: bytes):
        from botocore.auth import S3SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        dropped = {"host", "expect", "authorization", "x-amz-date", "x-amz-content-sha256"}
        dropped |= {"if-match", "if-none-match"} if self.ignores_conditions else set()
        kept = {name: value for name, value in headers.items() if name.lower() not in dropped}
        request = AWSRequest(method, f"http://{self._upstream}{path}", kept, body)
        S3SigV4Auth(Credentials(self.server.access_key, self.server.secret_key), "s3", "us-east-1").add_auth(request)
        connection = HTTPConnection(self._upstream, timeout=120)
        try:
            connection.request(method, path, body, dict(request.headers))
            answer = connection.getresponse()
            return answer.status, dict(answer.getheaders()), answer.read()
        finally:
            connection.close()

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def relay(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with proxy._lock:
                    fault = proxy.choose(self.command, self.path)
                    proxy.injected += fault is not None
                self.close_connection = fault in ("timeout", "cut_body")
                if fault == "timeout":
                    self.rfile.read(1)  # Until the client gives up.
                    return
                if code := "AccessDenied" if fault == "denied" else proxy.refuses(self.command, self.headers):
                    status, headers, body = STATUSES[code], {}, f"<Error><Code>{code}</Code></Error>".encode()
                elif fault != "error":
                    status, headers, body = proxy._forward(self.command, self.path, dict(self.headers), body)
                if fault in ("error", "lost_answer"):
                    status, headers, body = 500, {}, b"<Error><Code>InternalError</Code></Error>"
                headers.pop("Transfer-Encoding", None)
                self.send_response_only(status)
                for name, value in ({"Content-Length": str(len(body))} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body[: len(body) // 2] if fault == "cut_body" else body)

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

            def handle(self) -> None:
                with suppress(ConnectionError):
                    super().handle()

        return Handler


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    program("weed")
    with seaweed(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3_url(s3_server, monkeypatch):
    """An empty store, with boto3's environment pointing at its server."""
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return s3_server.new_url()


@pytest.fixture
def s3_proxy(s3_server, s3_url, monkeypatch):
    """Stands between the server and every store that is opened from now on."""
    with FaultyProxy(s3_server) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.server.endpoint)
        yield proxy
