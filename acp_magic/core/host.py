"""The notebook that we run in, for the layers below it. Both are None in a plain script."""

from collections.abc import Callable, Mapping
from typing import Any

namespace: Mapping[str, Any] | None = None
#: Runs code in that namespace, in the middle of a cell.
execute: Callable[[str], Any] | None = None
