"""Where a store or a source is."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Place:
    """A store's URL, and how to reach it where boto3's own settings do not say."""

    url: str
    options: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Arguments for boto3's client, such as `endpoint_url` and `aws_access_key_id`."""
