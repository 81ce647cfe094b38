"""A folder behind a loopback web server that keeps connections open, records requests, and can act as a CDN."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit


@dataclass
class Site:
    url: str = ""
    connections: int = 0
    requests: list[tuple[str, str]] = field(default_factory=list)
    """The method and the key of each."""
    bytes_sent: int = 0
    """Of bodies."""
    cached: dict[str, bytes | None] = field(default_factory=dict)
    """By key, what is served in place of the folder's file. None is a cached 404."""
    cache_ignores_queries: bool = False

    def reset(self) -> None:
        self.connections, self.requests, self.bytes_sent = 0, [], 0


@contextmanager
def recorded_site(folder: Path) -> Iterator[Site]:
    site = Site()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def setup(self) -> None:
            site.connections += 1
            super().setup()

        def do_GET(self) -> None:
            address = urlsplit(self.path)
            key = unquote(address.path).lstrip("/")
            is_hit = key in site.cached and (site.cache_ignores_queries or not address.query)
            content = site.cached[key] if is_hit else (folder / key).read_bytes() if (folder / key).is_file() else None
            body = content if content and self.command == "GET" else b""
            site.requests.append((self.command, key))
            site.bytes_sent += len(body)
            self.send_response(404 if content is None else 200)
            self.send_header("Content-Length", str(len(content or b"")))
            self.send_header("ETag", f'"{hashlib.sha256(content or b"").hexdigest()[:32]}"')
            if is_hit:
                self.send_header("Age", "600")
            self.end_headers()
            self.wfile.write(body)

        def do_HEAD(self) -> None:
            self.do_GET()

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        site.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield site
        finally:
            server.shutdown()
