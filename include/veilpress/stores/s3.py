"""A store under a prefix of an S3 bucket.

Conditions are the server's: `If-None-Match` and `If-Match`. A request that is sent again after its answer was lost
finds its own write, so `create` may say False of its own content. Callers read the winner's, which is then the same.
"""

import hashlib
import secrets
import shutil
import time
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from botocore import exceptions as boto

from veilpress.errors import UnavailableError, UsageError, VeilpressError
from veilpress.stores.base import DeniedError, Store
from veilpress.stores.names import SCRATCH, checked, is_lasting

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client
    from types_boto3_s3.type_defs import CompletedPartTypeDef, GetObjectOutputTypeDef

T = TypeVar("T")

ATTEMPTS = 4
CONNECT_SECONDS = 4
READ_SECONDS = 20
PART_BYTES = 64 << 20

_ABSENT = {"NoSuchKey", "404"}
_DENIED = {"AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch", "AllAccessDisabled", "403"}
_BROKEN_STREAM = (boto.ResponseStreamingError, boto.IncompleteReadError)


class S3Store(Store):
    def __init__(self, bucket: str, prefix: str, options: Mapping[str, Any]) -> None:
        if not bucket or "@" in bucket or ":" in bucket:
            raise UsageError("Write an S3 URL like s3://BUCKET/PREFIX. Credentials go in boto3's own settings.")
        self.bucket = bucket
        self.prefix = f"{prefix.strip('/')}/".lstrip("/")
        self._options = dict(options)
        self._checked = False
        self._quote = '"'
        """What this server wants round the ETag in `If-Match`."""

    def url(self, key: str = "") -> str:
        return f"s3://{self.bucket}/{self.prefix}{key}".rstrip("/")

    def get(self, key: str) -> bytes | None:
        return self._read(key, lambda found: found["Body"].read())

    def get_tagged(self, key: str) -> tuple[bytes | None, str | None]:
        return self._read(key, lambda found: (found["Body"].read(), found.get("ETag"))) or (None, None)

    def tag(self, key: str) -> str | None:
        with self._faults(expected=_ABSENT):
            return self._client.head_object(**self._at(key)).get("ETag")
        return None

    def check(self) -> None:
        if self._checked:
            return
        probe = f"{SCRATCH}/{secrets.token_hex(16)}"
        self.create(probe, b"first")
        try:
            honoured = (
                not self.create(probe, b"second")
                and self.swap(probe, b"first", b"third")
                and not self._write(probe, b"last", IfMatch=f"{self._quote}{'0' * 32}{self._quote}")
            )
        finally:
            with suppress(VeilpressError):
                self.delete(probe)
        if not honoured:
            raise self._ignores_conditions()
        self._checked = True

    def keys(self, prefix: str = "") -> list[str]:
        with self._faults():
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self.bucket, Prefix=self.prefix + prefix
            )
            found = [each["Key"].removeprefix(self.prefix) for page in pages for each in page.get("Contents", ())]
        return sorted(key for key in found if key and not key.endswith("/") and not key.startswith(f"{SCRATCH}/"))

    def exists(self, key: str) -> bool:
        with self._faults(expected=_ABSENT):
            self._client.head_object(**self._at(key))
            return True
        return False

    def put(self, key: str, content: bytes | Path) -> None:
        self._write(key, content)

    def create(self, key: str, content: bytes | Path) -> bool:
        return self._write(key, content, IfNoneMatch="*")

    def swap(self, key: str, expected: bytes | None, content: bytes) -> bool:
        written = self.create(key, content) if expected is None else self._replace(key, expected, content)
        return written or self.get(key) == content

    def delete(self, key: str) -> None:
        with self._faults(expected=_ABSENT):
            self._client.delete_object(**self._at(key))

    @contextmanager
    def local(self, key: str) -> Iterator[Path]:
        from veilpress.scratch import scratch_folder  # Its locks are POSIX's, and a consumer may be on Windows.

        with scratch_folder() as scratch:
            path = Path(scratch, key.rpartition("/")[2])
            self.download(key, path)
            yield path

    def lies_in(self, other: Store) -> bool:
        return (
            isinstance(other, S3Store)
            and super().lies_in(other)
            and self._client.meta.endpoint_url == other._client.meta.endpoint_url
        )

    def download(self, key: str, path: Path) -> None:
        """Stream an object into a file."""

        def save(found: "GetObjectOutputTypeDef") -> bool:
            with path.open("wb") as file:
                shutil.copyfileobj(found["Body"], file, 1 << 20)
            return True

        if not self._read(key, save):
            raise UnavailableError(f"{self.url(key)} is not there.")

    @cached_property
    def _client(self) -> "S3Client":
        import boto3
        from botocore.config import Config

        config = Config(
            connect_timeout=CONNECT_SECONDS,
            read_timeout=READ_SECONDS,
            retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
            # boto3's default checksums break on servers other than Amazon's (boto/boto3#4398).
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        options = dict(self._options)
        profile, make_session = options.pop("profile_name", None), options.pop("session", None)
        try:
            config = config.merge(options.pop("config", None) or Config())
            session = make_session() if make_session else boto3.Session(profile_name=profile)
            client: S3Client = session.client("s3", config=config, **options)
        except boto.ClientError as error:  # A role was refused.
            raise self._explained(_code(error)) from None
        except (AttributeError, TypeError, ValueError, boto.BotoCoreError) as error:
            raise UsageError(
                f"The settings for {self.url()} are not ones that boto3 takes ({type(error).__name__}). "
                "Check the endpoint's URL, the region and the profile."
            ) from None
        return client

    def _at(self, key: str) -> dict[str, Any]:
        return {"Bucket": self.bucket, "Key": self.prefix + checked(key)}

    def _read(self, key: str, take: Callable[["GetObjectOutputTypeDef"], T]) -> T | None:
        """boto3 repeats a request that fails, but not one whose body breaks off."""
        with self._faults(expected=_ABSENT):
            for _ in range(ATTEMPTS - 1):
                with suppress(*_BROKEN_STREAM):
                    return take(self._client.get_object(**self._at(key)))
            return take(self._client.get_object(**self._at(key)))
        return None

    def _replace(self, key: str, expected: bytes, content: bytes) -> bool:
        """HTTP puts an ETag in quotes. Some versions of Ceph match only a bare one (block/buzz#3002).

        The bare one is tried only after the server has refused a write although the object is unchanged.
        """
        for quote in dict.fromkeys((self._quote, "")):
            present = self._read(key, lambda found: (found["Body"].read(), found["ETag"].strip('"')))
            if present is None or present[0] != expected:
                return False
            if self._write(key, content, IfMatch=f"{quote}{present[1]}{quote}"):
                self._quote = quote
                return True
        return False

    def _write(self, key: str, content: bytes | Path, **condition: Any) -> bool:
        for attempt in range(2 * ATTEMPTS):
            with self._faults(expected={"PreconditionFailed", *_ABSENT} if condition else None):
                try:
                    self._upload(key, content, condition)
                except boto.ClientError as error:
                    # Amazon answers so while another conditional write to the key is in flight.
                    if _code(error) != "ConditionalRequestConflict":
                        raise
                    time.sleep(0.05 * attempt)
                    continue
                return True
            return False
        raise UnavailableError(f"Other writers keep {self.url(key)} busy. Run the same command again.")

    def _upload(self, key: str, content: bytes | Path, condition: dict[str, Any]) -> None:
        client, at = self._client, self._at(key)
        if isinstance(content, Path) and content.stat().st_size <= PART_BYTES:
            content = content.read_bytes()
        if isinstance(content, bytes):
            client.put_object(**at, **_body(content), **_headers(key), **condition)
            return
        at = {**at, "UploadId": client.create_multipart_upload(**at, **_headers(key))["UploadId"]}
        try:
            parts: list[CompletedPartTypeDef] = []
            with content.open("rb") as file:
                for number, part in enumerate(iter(lambda: file.read(PART_BYTES), b""), 1):
                    sent = client.upload_part(**at, PartNumber=number, **_body(part))
                    parts.append({"PartNumber": number, "ETag": sent["ETag"]})
            client.complete_multipart_upload(**at, MultipartUpload={"Parts": parts}, **condition)
        except BaseException:
            with suppress(boto.BotoCoreError, boto.ClientError):
                client.abort_multipart_upload(**at)
            raise

    @contextmanager
    def _faults(self, expected: set[str] | None = None) -> Iterator[None]:
        """Swallow the `expected` answers, and explain the others without boto3's text, which may quote a request."""
        try:
            yield
        except boto.ClientError as error:
            if _code(error) not in (expected or ()):
                raise self._explained(_code(error)) from None
        except (boto.NoCredentialsError, boto.PartialCredentialsError):
            raise UsageError(
                f"There are no credentials for {self.url()}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            ) from None
        except boto.ParamValidationError:
            raise UsageError(f"{self.url()} is not a valid S3 address. Check the bucket's name.") from None
        except (boto.BotoCoreError, OSError) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise UnavailableError(
                f"The store {self.url()} cannot be reached ({cause}). Run the same command again when it can."
            ) from None

    def _explained(self, code: str) -> VeilpressError:
        if code == "NoSuchBucket":
            return UsageError(f"The bucket of {self.url()} does not exist. Create it, or correct the URL.")
        if code in _DENIED:
            return DeniedError(
                f"{self.url()} refused access ({code}). Check the credentials, the bucket's policy and, under "
                "SSE-KMS, the right to use its key."
            )
        if code == "NotImplemented":
            return self._ignores_conditions()
        return UnavailableError(f"The store {self.url()} failed ({code}). Run the same command again when it is well.")

    def _ignores_conditions(self) -> UsageError:
        return UsageError(
            f"The server of {self.url()} does not honour conditional writes (If-None-Match and If-Match), so two "
            "workers could each store their own noise. Use a server that does."
        )


def _body(content: bytes) -> dict[str, Any]:
    """A bucket with Object Lock refuses a write without a checksum. Content-MD5 is the one that all servers know."""
    return {"Body": content, "ContentMD5": b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()}


def _code(error: boto.ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def _headers(key: str) -> dict[str, Any]:
    """What a bucket that is served as a web site tells browsers and CDNs. One that minifies a file breaks its hash."""
    caching = "no-transform" if is_lasting(key) else "no-cache, no-transform"
    return {"ContentType": _media_type(key), "CacheControl": caching}


def _media_type(key: str) -> str:
    kinds = {
        "html": "text/html; charset=utf-8",
        "css": "text/css; charset=utf-8",
        "js": "text/javascript; charset=utf-8",
        "csv": "text/csv; charset=utf-8",
        "json": "application/json",
        "jsonld": "application/ld+json",
        "geojson": "application/geo+json",
        "xml": "application/xml",
        "atom": "application/atom+xml",
        "rdf": "application/rdf+xml",
        "ttl": "text/turtle; charset=utf-8",
        "svg": "image/svg+xml",
        "parquet": "application/vnd.apache.parquet",
        "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        **dict.fromkeys(("jsonl", "minisig", "pub"), "text/plain; charset=utf-8"),
    }
    return kinds.get(key.rpartition(".")[2], "application/octet-stream")
