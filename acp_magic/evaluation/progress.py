"""How far some work on tasks has come, for a progress bar."""

from typing import Any


class Progress:
    unit = "task"

    def __init__(self, planned: int | None, doing: str) -> None:
        self.planned, self.notes = planned, [doing]
        self.rows: list[dict[str, Any]] = []

    def __len__(self) -> int:
        return len(self.rows)

    def _repr_mimebundle_(self) -> dict[str, str]:
        """What stands for the bar on a page that was reloaded."""
        return {}
