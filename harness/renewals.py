"""Many renewals of an index in little time."""

import json
from datetime import timedelta

from veilpress.formats.documents import now, stamp
from veilpress.formats.index import INDEX, LIFETIME, SIGNATURE, Copy, copy_key
from veilpress.home import Home


def pass_days(home: Home, days: int) -> None:
    """Leave both folders as daily renewals by version 0.1.0 would, up to today: with no history file."""
    copy = Copy(home.public.get(INDEX), home.public.get(INDEX + SIGNATURE))
    last, fields = copy.index.number, copy.content[copy.content.index(b',\n "keys"') :]
    for day in range(1, days + 1):
        signed = now() - timedelta(days=days - day)
        times = {"signed": stamp(signed), "expires": stamp(signed + LIFETIME)}
        head = json.dumps({"format": 1, "number": last + day, "previous": copy.sha256, **times}, indent=1)
        content = head.removesuffix("\n}").encode() + fields
        copy = Copy(content, home.signer.sign(content, INDEX))
        (home.public.root / copy_key(last + day)).write_bytes(copy.stored)
        (home.private.root / copy_key(last + day)).hardlink_to(home.public.root / copy_key(last + day))
    home.public.put(INDEX + SIGNATURE, copy.signature)
    home.public.put(INDEX, copy.content)
