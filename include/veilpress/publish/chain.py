"""Which chain of signing keys is this deployment's, when the public store may have gone back or be another's."""

from collections.abc import Sequence

from veilpress.errors import UsageError
from veilpress.home import Home
from veilpress.publish.versions import signed_versions
from veilpress.signing.keyring import Keyring, Link, first_link

LOST_KEY = 'If it is lost for good, "veilpress ledger rebuild --lost key" signs the store afresh with a new one.'


def continues(chain: Sequence[Link], start: Sequence[Link]) -> bool:
    return list(chain[: len(start)]) == list(start)


def signing_chain(home: Home, *, key_is_new: bool = False) -> Sequence[Link]:
    """The longest chain that the ledger and the index know of. It must end in this worker's key.

    A key that `key_is_new` may start a chain of its own, in place of one whose last key was lost.
    """
    key, identity = home.signer.public, home.ledger.identity()
    recorded = identity.keys if identity else ()

    def holds_key(chain: Sequence[Link]) -> bool:
        return any(link["key"] == key.line for link in chain)

    if key_is_new and not holds_key(recorded):
        recorded = ()
    chain, is_signed = recorded, bool(recorded)
    for copy in signed_versions(home):
        is_signed, keys = True, copy.index.keys
        if continues(keys, recorded) if recorded else holds_key(keys):
            chain = keys
            break
        if recorded and continues(recorded, keys):
            break
    if holds_key(chain):
        Keyring.following(chain, key).check_current(key)
        return chain
    if is_signed and not key_is_new:
        raise UsageError(
            f"This deployment signs with another key than {key.id}. Restore its signing key; or, if this key is the "
            f"later one, restore a later back-up of the ledger or a store. {LOST_KEY}"
        )
    return (first_link(key),)
