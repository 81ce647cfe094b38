"""Where a release's measurement is kept in the private store, beside its rounds."""

from veilpress.home import Home
from veilpress.publish.frozen import is_frozen
from veilpress.spec.release_id import ReleaseId


def measurement_key(release: ReleaseId) -> str:
    return f"measurements/{release}/measurement.npz"


def carried_key(release: ReleaseId) -> str:
    """Where the noisy values are that the next period's release may use."""
    return f"measurements/{release}/carried.npz"


def sampling_secret_key(release: ReleaseId) -> str:
    """Where the secret is that decides which units are sampled."""
    return f"measurements/{release}/coins"


def is_measured(home: Home, release: ReleaseId) -> bool:
    return home.private.exists(measurement_key(release)) or is_frozen(home.private, release)
