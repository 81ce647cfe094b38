"""Where objects are kept: a folder, an S3 bucket or, for a consumer, a web server."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from veilpress.errors import UsageError
from veilpress.stores.base import Readable, Store
from veilpress.stores.readable_folder import ReadableFolder


def open_store(url: str, options: Mapping[str, Any] | None = None, *, secret: bool = False) -> Store:
    """Open a folder, a `file://` URL or an `s3://` URL, without touching it.

    `options` are as in `Place`. In a `secret` folder only the owner can read what is written.
    """
    if folder := _folder(url):
        from veilpress.stores.folder import FolderStore  # Its locks are POSIX's, and a consumer may be on Windows.

        return FolderStore(folder, secret=secret)
    scheme, _, rest = url.partition("://")
    if scheme.lower() == "s3":
        from veilpress.stores.s3 import S3Store

        bucket, _, prefix = rest.partition("/")
        return S3Store(bucket, prefix, options or {})
    raise UsageError(f"Veilpress cannot keep a store at a {scheme}:// URL. Give a folder, or s3://BUCKET/PREFIX.")


def open_readable(url: str, options: Mapping[str, Any] | None = None) -> Readable:
    """Open a store for a consumer, who may also reach it over HTTP(S)."""
    if folder := _folder(url):
        return ReadableFolder(folder)
    if url.lower().startswith("s3://") and find_spec("boto3") is None:
        raise UsageError(
            "An s3:// address needs boto3, which is not installed. Give the bucket's HTTPS address, or install boto3."
        )
    if not url.lower().startswith(("http://", "https://")):
        return open_store(url, options)
    from veilpress.stores.web import WebStore

    try:
        return WebStore(urlsplit(url))
    except ValueError:
        raise UsageError("That is not a valid URL. Write it like https://HOST/PATH.") from None


def _folder(url: str) -> Path | None:
    scheme, separator, rest = url.partition("://")
    if not separator:
        return Path(url).expanduser()
    if scheme.lower() != "file":
        return None
    from urllib.request import url2pathname

    host, slash, path = rest.partition("/")
    if host not in ("", "localhost") or not slash:
        raise UsageError("A file URL has three slashes and a whole path, like file:///srv/public.")
    return Path(url2pathname(f"/{path.lstrip('/')}"))
