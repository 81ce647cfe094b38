"""A public store as a web server shows it: it can be read, but neither listed nor written."""

import secrets
from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import SplitResult, quote, unquote
from urllib.request import getproxies, proxy_bypass

import urllib3

from veilpress.errors import UnavailableError
from veilpress.stores.base import Readable
from veilpress.stores.names import checked, is_lasting

ATTEMPTS = 3
SECONDS = 20
REDIRECTS = 10

_FOUND = (200, 203)
# A bucket that may not be listed answers 403 for an object that it does not have.
_ABSENT = (403, 404, 410)
_CACHE_HEADERS = ("Age", "Cache-Status", "CF-Cache-Status", "X-Cache")
"""By which a cache shows itself: two of HTTP's own, Cloudflare's, and that of CloudFront and others."""


class WebStore(Readable):
    """All its requests share one connection, for as long as the server keeps that open."""

    def __init__(self, address: SplitResult) -> None:
        if not address.hostname or address.port == 0:
            raise ValueError("no host")
        login, _, host = address.netloc.rpartition("@")
        self._root = f"{address.scheme}://{host}{quote(address.path.rstrip('/'), safe='/%')}"
        self._headers = {"Cache-Control": "no-cache"} | urllib3.make_headers(
            user_agent="veilpress", basic_auth=unquote(login) or None, basic_auth_encoding="utf-8"
        )
        self._connections = _connections(address.scheme, host)
        self.avoids_caches = False
        """Whether to ask under addresses that no cache has seen. Most CDNs ignore a request's `no-cache`."""
        self.sign_of_cache: str | None = None
        """The first header that showed a cache in the way."""

    def url(self, key: str = "") -> str:
        return f"{self._root}/{quote(key)}".rstrip("/")

    def get(self, key: str) -> bytes | None:
        return self.get_tagged(key)[0]

    def get_tagged(self, key: str) -> tuple[bytes | None, str | None]:
        answer = self._found("GET", key)
        return (answer.data, _tag(answer)) if answer else (None, None)

    def tag(self, key: str) -> str | None:
        with suppress(UnavailableError):  # Not every server takes HEAD.
            answer = self._found("HEAD", key)
            return _tag(answer) if answer else None
        return None

    def _found(self, method: str, key: str) -> urllib3.BaseHTTPResponse | None:
        """A lasting file cannot be out of date, so it is checked as readers get it, unless it seems to be missing."""
        queries = [""]
        if self.avoids_caches:
            queries.insert(1 if is_lasting(key) else 0, f"?fresh={secrets.token_hex(8)}")
        answers = (self._ask(method, key, query) for query in queries)
        return next((answer for answer in answers if answer.status not in _ABSENT), None)

    def _ask(self, method: str, key: str, query: str) -> urllib3.BaseHTTPResponse:
        url = self.url(checked(key))
        only_redirects = urllib3.Retry(None, 0, 0, REDIRECTS, other=0, respect_retry_after_header=False)
        for _ in range(ATTEMPTS):
            try:
                answer = self._connections.request(
                    method, url + query, headers=self._headers, timeout=SECONDS, retries=only_redirects
                )
            except urllib3.exceptions.HTTPError as error:
                cause = _cause(error)
                continue
            if answer.status in (*_FOUND, *_ABSENT):
                signs = (f"{name}: {answer.headers[name]:.40}" for name in _CACHE_HEADERS if name in answer.headers)
                self.sign_of_cache = self.sign_of_cache or next(signs, None)
                return answer
            cause = f"HTTP {answer.status}"
        raise UnavailableError(f"{url} cannot be read ({cause}). Check the address, and try again.")


def _connections(scheme: str, host: str) -> urllib3.PoolManager:
    """Through the proxy that the environment or the system names, if there is one."""
    proxy = getproxies().get(scheme)
    if not proxy or proxy_bypass(host):
        return urllib3.PoolManager()
    address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=address.auth and unquote(address.auth))
    return urllib3.ProxyManager(address._replace(auth=None).url, proxy_headers=login)


def _tag(answer: urllib3.BaseHTTPResponse) -> str | None:
    """Times are in whole seconds, and some ETags are made of them, so a file from this very second gets no tag."""
    etag, modified, length = (answer.headers.get(name) for name in ("ETag", "Last-Modified", "Content-Length"))
    if modified is None:
        return etag
    with suppress(ValueError, TypeError):
        if parsedate_to_datetime(modified) < parsedate_to_datetime(answer.headers.get("Date", "")):
            return f"{etag}; {modified}; {length}"
    return None


def _cause(error: BaseException) -> str:
    """The system's own words, such as "Connection refused", from under urllib3's wrappers."""
    while error.__cause__:
        error = error.__cause__
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
