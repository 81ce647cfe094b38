"""Where a store or a source is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Place:
    """A store's URL, and how to reach it where boto3's own settings do not say."""

    url: str
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Arguments for boto3's client, such as `endpoint_url`, `verify` and `config`.

    Two more say where its credentials come from: `profile_name`, or `session`, a function that makes a boto3 session.
    """
