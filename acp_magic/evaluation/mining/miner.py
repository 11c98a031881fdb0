"""Trying a history's candidates, and making a table of those that are tasks."""

import datetime
import os
import re
import shlex
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from acp_magic.core.checks import TESTS
from acp_magic.core.errors import AcpError, BadInput, Interrupted, ReplayMiss
from acp_magic.core.options import Options
from acp_magic.core.text import counted, one_line
from acp_magic.evaluation.baseline import refereeing
from acp_magic.evaluation.mining.candidates import Candidate, History
from acp_magic.evaluation.mining.describing import described
from acp_magic.evaluation.mining.messages import new_names, prompt_of, warning_on
from acp_magic.evaluation.progress import Progress
from acp_magic.evaluation.threads import Threads, workers_for
from acp_magic.recordings.privacy import Privacy
from acp_magic.render.tables import Captioned
from acp_magic.scoring.hidden_tests import HiddenTests
from acp_magic.scoring.key_finding import Unsolved
from acp_magic.sessions.consulting import Consultant
from acp_magic.sessions.store import SessionStore
from acp_magic.workspaces.selection import enclosing

#: After so many in a row whose tests do not work here, the older ones will not either.
MOST_IN_A_ROW = 20
_COLUMNS = "task prompt warning target_tests date prompt_by check setup ref solution cwd"
_PASSES_BEFORE = "Its tests pass without it."
_NO_MESSAGE = "Make the change that this commit made."
_VERSION_FILE = re.compile(r"(^|/)_{1,2}version_{0,2}\.py$").search
_LARGEST_VERSION_FILE = 5000


class Dropped(NamedTuple):
    reason: str
    can_run: bool = True


type Row = dict[str, Any]


class _Found(Progress):
    def __init__(self, last: int | None) -> None:
        super().__init__(last, "Running the tests before and after each change")
        #: By commit: why it is no task.
        self.dropped: dict[str, str] = {}

    def add(self, commit: str, found: Row | str) -> None:
        if isinstance(found, str):
            self.dropped[commit] = found
        else:
            self.rows.append(found)
        self.notes[1:] = [f"{counted(len(self) + len(self.dropped), 'candidate')} tried"]


def _seconds(since: object) -> float:
    if since is None:
        return 0
    is_iso = isinstance(since, str) and re.match(r"\s*\d{4}(-\d|\s*$)", since)
    try:
        if is_iso or isinstance(since, datetime.date):
            return pd.Timestamp(str(since)).to_pydatetime().timestamp()
    except ValueError:
        pass
    raise BadInput(f"since= must be a date such as '2026-06-01', not {since!r}.")


class Miner:
    def __init__(
        self, store: SessionStore, options: Options, check: str, setup: str | None, describe: Any
    ) -> None:
        self._store, self._options, self._check = store, options, check
        self._folder = Path(str(options["cwd"]))
        self._top = enclosing(self._folder)
        self._history = History(self._top, self._folder)
        self._ignored = self._history.ignored()
        self._setup = setup or self._writing_versions()
        self._describe = describe
        if describe is not None:
            Consultant(store, describe).check()
        self._privacy = Privacy(str(self._folder), store.settings.secret_env)
        self._privacy.add_variables(options["env"])

    def _writing_versions(self) -> str | None:
        """A build writes such a file, and the package does not import without it."""
        commands = []
        for file in (self._top / path for path in self._ignored if _VERSION_FILE(path)):
            name = os.path.relpath(file, self._folder)
            is_small = file.is_file() and file.stat().st_size < _LARGEST_VERSION_FILE
            if is_small and name not in self._options["share"]:
                path, text = shlex.quote(f"./{name}"), shlex.quote(file.read_text(errors="replace"))
                above = shlex.quote(f"./{os.path.dirname(name)}")
                commands.append(f"if [ -d {above} ]; then printf %s {text} > {path}; fi")
        return "\n".join(commands) or None

    def _try(self, candidate: Candidate, threads: Threads) -> Row | Dropped:
        if candidate.is_bundle:
            return Dropped("It merges other changes, which are tried one by one.")
        commit, options = candidate.commit, self._options
        try:
            origin = self._store.origin(options, commit.parents[0], only_for_trials=True)
            try:
                hidden = origin.hidden_tests(commit.id)
                with refereeing(origin, self._setup, options, threads.stop) as referee:
                    key = hidden.key(referee, self._check, options["protect"], fresh=True)
            finally:
                origin.release()
        except AcpError as error:
            return Dropped(
                " ".join(str(error).split()), isinstance(error, Unsolved) and error.can_run
            )
        if key.passes_untouched:
            return Dropped(_PASSES_BEFORE)
        return self._row(candidate, hidden, threads) | {"target_tests": len(key.targets) or None}

    def _row(self, candidate: Candidate, hidden: HiddenTests, threads: Threads) -> Row:
        commit, message = candidate.commit, self._privacy.redactor.text(prompt_of(candidate))
        ref, sides = commit.parents[0], (hidden.before, hidden.after)
        names = new_names(*sides, lambda name: self._history.holds(ref, name))
        prompt, by, warning = message or _NO_MESSAGE, "message", warning_on(message, names)
        if warning and self._describe is not None:
            consultant = Consultant(self._store, self._describe, stop=threads.stop, recorded_as=0)
            try:
                prompt = described(consultant, message, names, *sides)
                by, warning = f"model-written by {consultant.target}", None
            except ReplayMiss:
                raise
            except AcpError as error:
                cause = one_line(str(error), 200)
                warning = f"{warning} {consultant.target} wrote no better one: {cause}"
        return {
            "task": f"{one_line(message.partition(chr(10))[0], 50)} ({commit.id[:7]})".strip(),
            "prompt": prompt,
            "warning": warning,
            "date": datetime.datetime.fromtimestamp(commit.time, datetime.UTC).date().isoformat(),
            "prompt_by": by,
            "check": self._check,
            "setup": self._setup,
            "ref": ref,
            "solution": commit.id,
            "cwd": None if self._folder == Path.cwd() else str(self._folder),
        }

    def _in_order(
        self, candidates: Iterator[Candidate], progress: _Found, threads: Threads
    ) -> Iterator[tuple[Candidate, Row | Dropped]]:
        """Several are tried at once, but no more than could still be wanted."""
        begun, workers = (
            deque[tuple[Candidate, Future[Row | Dropped]]](),
            workers_for(self._options),
        )

        def has_room() -> bool:
            hopeful = sum(
                not f.done() or f.exception() is not None or isinstance(f.result(), dict)
                for _, f in begun
            )
            is_enough = progress.planned and len(progress) + hopeful >= progress.planned
            return not is_enough and sum(not future.done() for _, future in begun) < workers

        while True:
            while has_room() and (candidate := next(candidates, None)):
                begun.append((candidate, threads.submit(self._try, candidate, threads)))
            if not begun:
                return
            if begun[0][1].done():
                candidate, future = begun.popleft()
                yield candidate, future.result()
            elif running := [future for _, future in begun if not future.done()]:
                wait(running, return_when=FIRST_COMPLETED)

    def mine(
        self, since: object, last: int | None, show: Callable[[Progress], None]
    ) -> pd.DataFrame:
        progress, in_a_row, start = _Found(last), 0, _seconds(since)
        show(progress)
        try:
            with Threads(workers_for(self._options)) as threads:
                tried = self._in_order(self._history.candidates(start), progress, threads)
                for candidate, found in tried:
                    progress.add(
                        candidate.commit.id,
                        self._privacy.public(found.reason) if isinstance(found, Dropped) else found,
                    )
                    in_a_row = (
                        in_a_row + 1 if isinstance(found, Dropped) and not found.can_run else 0
                    )
                    show(progress)
                    if in_a_row == MOST_IN_A_ROW:
                        break
        except KeyboardInterrupt:
            interrupted = Interrupted("Stopped. The tasks so far are in this error's `reply`.")
            raise interrupted.holding(self._table(progress, "")) from None
        return self._table(
            progress, self._give_up(progress, start) if in_a_row == MOST_IN_A_ROW else ""
        )

    def _give_up(self, progress: _Found, start: float) -> str:
        kept = {row["solution"] for row in progress.rows}
        untried = (
            f"Not tried: the tests of the {MOST_IN_A_ROW} candidates after it do not work here."
        )
        for candidate in self._history.candidates(start):
            if candidate.commit.id not in kept:
                progress.dropped.setdefault(candidate.commit.id, untried)
        return f"It stopped after {MOST_IN_A_ROW} in a row whose tests do not work here."

    def _table(self, progress: _Found, ending: str) -> pd.DataFrame:
        table = Captioned(progress.rows, columns=_COLUMNS.split())
        for name in ("setup", "cwd"):
            if table[name].isna().all():
                del table[name]
        table["target_tests"] = table["target_tests"].astype("Int64")
        table["warning"] = table["warning"].astype("string")
        note = " ".join(filter(None, [self._note(progress), ending]))
        table.attrs.update(dropped=progress.dropped, note=note)
        if table.empty:
            warnings.warn(note, stacklevel=4)
        return table

    def _note(self, progress: _Found) -> str:
        rows, dropped = progress.rows, progress.dropped
        if not (rows or dropped):
            advice = (
                "This clone is shallow: run `git fetch --unshallow`."
                if self._history.is_shallow
                else "Try an earlier since=, if you gave one."
            )
            return f"No tasks: no commit here changes both source and tests. {advice}"
        count = (
            f"{counted(len(rows), 'task')} from {counted(len(rows) + len(dropped), 'candidate')}."
        )
        if rows:
            marked = sum(bool(row["warning"]) for row in rows)
            told = f" {marked:,} may be unfair: see `warning`, or pass describe=AGENT." * bool(
                marked
            )
            return count + " attrs['dropped'] says why others were left out." * bool(dropped) + told
        reasons = Counter(r for r in dropped.values() if not r.startswith("Not tried"))
        lines = [f"  {times:,}: {reason}" for reason, times in reasons.most_common(3)]
        return "\n".join([f"{count} The commonest reasons:", *lines, self._advice(reasons)])

    def _advice(self, reasons: Counter[str]) -> str:
        said = "\n".join(reasons)
        paths = (os.path.relpath(self._top / path, self._folder) for path in self._ignored)
        for path in paths:
            is_needed = Path(path).name == "node_modules" or re.search(
                rf"\b{re.escape(Path(path).stem)}\b", said
            )
            if is_needed and path not in self._options["share"]:
                return (
                    f"git ignores {path}, so copies lack it. Pass a setup= that makes it, or "
                    f"share={path!r} here and to the batch."
                )
        return (
            f"check= runs in a copy of each commit, with the kernel's packages and {TESTS} for the "
            "changed test files. setup= can install more."
        )
