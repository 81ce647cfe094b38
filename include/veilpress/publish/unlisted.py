"""Reading back the releases that no index lists: models, query answers and microdata."""

import re

from veilpress.consumer.repository import VerifiedRelease
from veilpress.home import Home
from veilpress.publish.keys import public_key
from veilpress.publish.result import Audience
from veilpress.signing.keyring import read_keyring
from veilpress.spec.release_id import ReleaseId


def list_releases(home: Home, audience: Audience, dataset: str, product: str) -> list[ReleaseId]:
    """Those that are whole and not withdrawn, by period and revision."""
    keys = home.store(audience).keys(f"{dataset}/{product}/")
    found = (re.fullmatch(r"((?:[^/]+/){3}r[0-9]+)/datapackage\.json", key) for key in keys)
    releases = sorted(ReleaseId.from_path(each[1]) for each in found if each)
    return [release for release in releases if home.ledger.withdrawal(release) is None]


def read_release(home: Home, audience: Audience, release: ReleaseId) -> VerifiedRelease:
    """It needs only the public key, so a server that reads models holds no signing key."""
    key = public_key(home)
    return VerifiedRelease.alone(home.store(audience), release.path, read_keyring(home.public, key))
