"""Verify and fetch releases that were published with Veilpress. The other modules are copied in by the build."""

from veilpress_verify.consumer.fetching import fetch
from veilpress_verify.consumer.verifying import verify
from veilpress_verify.errors import RefusedError, UnavailableError, UsageError, VeilpressError, VerificationError

__all__ = ["RefusedError", "UnavailableError", "UsageError", "VeilpressError", "VerificationError", "fetch", "verify"]
