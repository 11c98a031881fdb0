"""The output of running commands, for agents that send it a piece at a time."""

from io import StringIO

_SMALL = 1 << 16


class _Output:
    def __init__(self) -> None:
        self.text, self.reported = StringIO(newline=""), 0

    def unreported(self) -> str | None:
        before, self.reported = self.reported, self.text.tell()
        return self.text.getvalue() if self.reported > before else None


class GrowingOutputs:
    """Each update holds all the output so far, so large outputs get fewer updates."""

    def __init__(self) -> None:
        self._by_call: dict[object, _Output] = {}

    def __contains__(self, call_id: object) -> bool:
        return call_id in self._by_call

    def add(self, call_id: object, piece: str) -> str | None:
        """All that call's output, if an update is due."""
        output = self._by_call.setdefault(call_id, _Output())
        output.text.write(piece)
        due = output.reported < _SMALL or output.text.tell() > output.reported * 9 / 8
        return output.unreported() if due else None

    def unreported(self, call_id: object) -> str | None:
        """All that call's output, if it has grown since the last update."""
        return self._by_call[call_id].unreported() if call_id in self._by_call else None

    def all_unreported(self) -> dict[object, str]:
        """By call, for when the turn ends while they are running."""
        return {
            call: text for call, output in self._by_call.items() if (text := output.unreported())
        }
