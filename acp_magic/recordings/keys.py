"""What was asked, in the form that a recording finds it by: the same on any machine."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

Request = dict[str, Any]

#: In place of the digest of something that was not read in full. Such a turn is never saved.
UNREAD = "unread"


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def is_known(request: Mapping[str, Any]) -> bool:
    """Whether all that identifies the turn was read."""
    digests = request.get("files"), request.get("check"), *request.get("attached", {}).values()
    return UNREAD not in digests
