"""What can go wrong, sorted by what the caller should do about it.

A message names the cause and the way out. It reaches logs, so it never holds a row value, a unit id or an exact
count: those go to a report in the private store, and the message says where that is.
"""

MOVED_OR_NEW = (
    "If these people's data was ever released before, point VEILPRESS_HOME and the VEILPRESS_*_URL settings at that "
    "deployment, or restore it from a back-up: a new one would give them a second budget. Only for the very first "
    'release, run "veilpress init".'
)
"""The way out when a home is not there. The likelier and costlier case comes first."""


class VeilpressError(Exception):
    """A failure that is explained by its message and needs no traceback."""

    exit_code = 1


class UnavailableError(VeilpressError):
    """A store, the ledger or the disk did not answer. Nothing is lost, and the same command can be run again."""


class RefusedError(VeilpressError):
    """Running the same command again would fail the same way: somebody has to change something."""


class UsageError(RefusedError):
    """The command, the spec or the set-up is wrong."""

    exit_code = 2


class ExtractError(RefusedError):
    """The extract was refused before anything was charged."""

    exit_code = 3


class ExtractMissingError(ExtractError):
    """The extract is not there. A scheduled run waits for it."""


class LedgerError(RefusedError):
    """The ledger refused."""

    exit_code = 4


class VerificationError(RefusedError):
    """A signature, a hash or a chain does not hold."""

    exit_code = 5
