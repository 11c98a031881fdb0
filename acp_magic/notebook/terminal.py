"""A turn in terminal IPython: text as it arrives, and a line for each tool call."""

from collections.abc import Sequence

from acp_magic.core.text import printable
from acp_magic.core.turn import Passage, ToolCall
from acp_magic.recordings.redaction import Stream
from acp_magic.render import plain, wording
from acp_magic.turns.run import Run
from acp_magic.turns.watcher import Watcher


class TerminalView(Watcher):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run
        self._block = self._chunk = self._retractions = 0
        self._pending: list[ToolCall] = []
        self._mid_line = False
        self._stream: Stream | None = None

    def reserve_place(self) -> None:
        """Never needed: a turn in the background is printed when it ends."""

    def show(self, runs: Sequence[Run]) -> float:
        self._catch_up()
        if self._run.waiting:
            self._line("")
        return super().show(runs)

    def finish(self) -> None:
        self._catch_up()
        self._say("", last=True)
        run = self._run
        turn = run.reply.card
        for line in plain.outcome_lines(turn):
            self._line(line)
        if turn.error and run.options["no_raise_error"]:
            self._line(f"{type(turn.error).__name__}: {turn.error}")
        if run.sent or run.adopted:
            self._line(f"{turn.agent_name} · {wording.footer(turn)}")

    def _say(self, text: str, *, last: bool) -> None:
        stream = self._stream = self._stream or Stream(self._run.reply.privacy.redactor)
        if settled := stream.feed(printable(text), last=last):
            print(settled, end="", flush=True)
            self._mid_line = not settled.endswith("\n")

    def _line(self, text: str) -> None:
        self._say("", last=True)
        text = self._run.reply.privacy.redactor.text(text)
        print("\n" * self._mid_line + text, end="\n" if text else "", flush=True)
        self._mid_line = False

    def _report_finished_tools(self) -> None:
        pending, self._pending = self._pending, []
        for call in pending:
            self._report(call)

    def _report(self, call: ToolCall) -> None:
        turn = self._run.turn
        if call.id in turn.running_tools:
            self._pending.append(call)
        elif not turn.is_nested(call):
            self._line(plain.block_text(call, turn))

    def _catch_up(self) -> None:
        turn = self._run.turn
        if self._run.adopted:
            self._block = 0
        if self._retractions != turn.retractions:
            # What is printed cannot be taken back, so its passage begins again.
            self._retractions, self._chunk = turn.retractions, 0
            self._line("(The agent took back the text above, and begins it again.)")
        self._report_finished_tools()
        for block in turn.blocks[self._block :]:
            if isinstance(block, ToolCall):
                self._report(block)
            elif not isinstance(block, Passage):
                self._line(plain.block_text(block, turn))
            elif not block.thought:
                self._say("".join(block.chunks[self._chunk :]), last=False)
                if block is turn.blocks[-1]:
                    self._chunk = len(block.chunks)
                    return
            self._block, self._chunk = self._block + 1, 0
