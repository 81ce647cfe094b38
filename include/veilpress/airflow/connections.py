"""The home as Airflow's processes open it, with sources that may name a Connection."""

import re
from dataclasses import replace
from urllib.parse import unquote

from veilpress.connections import mask, source_place
from veilpress.home import Home


def airflow_home() -> Home:
    """The home of a task or a page, whose secrets Airflow masks in its logs."""
    home = replace(Home.from_environment(), connection=source_place)
    if home.signing_key:
        mask(home.signing_key.replace("\\n", " ").split()[-1])
    if login := re.match(r"[^/]*//[^:/]*:(.*)@", home.ledger_url):
        mask(unquote(login[1]))
    return home
