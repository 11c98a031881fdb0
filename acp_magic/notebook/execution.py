"""Running an agent's code among the user's variables, in the middle of the user's cell.

`run_cell` would fire cell events, write history and show its output, so this does without it.
"""

import ast
import io
import linecache
import os
import sys
import threading
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from tempfile import TemporaryFile
from typing import IO, Any
from weakref import WeakSet

from acp_magic.context import describe
from acp_magic.context.images import MAX_IMAGE_BYTES, figure_of, figure_png
from acp_magic.context.kinds import is_a
from acp_magic.context.reprs import MAX_TEXT, clipped, own_repr
from acp_magic.core.text import printable
from acp_magic.tools.tool import Result, traceback_of

_runs = count(1)


@contextmanager
def _replaced(owner: Any, name: str, stand_in: Any) -> Iterator[None]:
    own = vars(owner).get(name)
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        delattr(owner, name) if own is None else setattr(owner, name, own)


@contextmanager
def _descriptor_into(file: IO[bytes], descriptor: int) -> Iterator[IO[str]]:
    """Catches what child processes and compiled code write. Gives a stream to where that went."""
    with open(os.dup(descriptor), "w", buffering=1, errors="replace") as original:
        try:
            os.dup2(file.fileno(), descriptor)
            yield original
        finally:
            os.dup2(original.fileno(), descriptor)


def _open_figures() -> Any:
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    return helpers.Gcf.figs if helpers else {}


@contextmanager
def _own_figures() -> Iterator[None]:
    """Sets the user's open figures aside, lest the code draw on them or close them."""
    theirs = dict(_open_figures())
    _open_figures().clear()
    try:
        yield
    finally:
        for manager in list(_open_figures().values()):
            if manager not in theirs.values():
                sys.modules["matplotlib.pyplot"].close(manager.canvas.figure)
        _open_figures().update(theirs)


class _Output:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.images: list[bytes] = []

    def write(self, text: str) -> int:
        self.file.write(text.encode(errors="replace"))
        return len(text)

    def show(self, value: Any) -> None:
        if figure_of(value) is not None or is_a(value, "PIL.Image", "Image"):
            self.images.append(describe("The result", value).image or b"")
        elif value is not None:
            self.write(own_repr(value) + "\n")

    def display(self, data: dict[str, Any]) -> None:
        png = data.get("image/png", b"")
        png = b64decode(png) if isinstance(png, str) else png
        if 0 < len(png) <= MAX_IMAGE_BYTES:
            self.images.append(png)
        else:
            self.write(f"{data.get('text/markdown') or data.get('text/plain', '')}\n")

    @contextmanager
    def catching(self, shell: Any) -> Iterator[None]:
        """Only from this thread and those that it starts. The user's own keep their output."""
        agents_threads, start = WeakSet([threading.current_thread()]), threading.Thread.start

        def start_and_note(thread: threading.Thread) -> None:
            if threading.current_thread() in agents_threads:
                agents_threads.add(thread)
            start(thread)

        def divert(owner: Any, name: str, ours: Callable[..., Any], theirs: Any = None) -> None:
            theirs = theirs or getattr(owner, name)

            def choose(*arguments: Any, **keywords: Any) -> Any:
                chosen = ours if threading.current_thread() in agents_threads else theirs
                return chosen(*arguments, **keywords)

            stack.enter_context(_replaced(owner, name, choose))

        with ExitStack() as stack:
            stack.enter_context(_replaced(threading.Thread, "start", start_and_note))
            for descriptor, stream in enumerate((sys.stdout, sys.stderr), start=1):
                stream.flush()
                original = stack.enter_context(_descriptor_into(self.file, descriptor))
                # In a terminal, the stream's own `write` would end up in our file.
                theirs = original.write if isinstance(stream, io.TextIOWrapper) else None
                # The streams stay the same objects, since log handlers keep hold of them.
                divert(stream, "write", self.write, theirs)
            divert(shell.display_pub, "publish", lambda data, *_, **__: self.display(data))
            divert(shell.display_pub, "clear_output", lambda *_, **__: None)
            # Otherwise exit() would end the kernel, and all that is in it.
            stack.enter_context(_replaced(shell, "ask_exit", sys.exit))
            yield

    def text(self) -> str:
        size, half = self.file.seek(0, os.SEEK_END), MAX_TEXT // 2 - 50
        self.file.seek(0)
        if size <= MAX_TEXT:
            data = self.file.read()
        else:
            data = self.file.read(half) + f"\n[{size - 2 * half:,} bytes left out]\n".encode()
            self.file.seek(size - half)
            data += self.file.read(half)
        return clipped(printable(data.decode(errors="replace"))).rstrip("\n")


def _evaluate(shell: Any, code: str) -> Any:
    """The value of the last statement, if that is an expression."""
    source, name = shell.transform_cell(code), f"<agent code {next(_runs)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    tree = ast.parse(source, name)
    last = tree.body[-1] if tree.body else None
    expression = None
    if isinstance(last, ast.Expr):
        tree.body.pop()
        expression = compile(ast.Expression(last.value), name, "eval")
    exec(compile(tree, name, "exec"), shell.user_global_ns, shell.user_ns)
    return eval(expression, shell.user_global_ns, shell.user_ns) if expression else None


def execute_in(shell: Any, code: str) -> Result:
    """Raises nothing but KeyboardInterrupt."""
    failed = False
    with TemporaryFile("a+b", buffering=0) as file:
        output, value = _Output(file), None
        with output.catching(shell), shell.builtin_trap, _own_figures():
            try:
                value = _evaluate(shell, code)
                output.show(value)
            except KeyboardInterrupt:
                raise
            except BaseException as problem:
                failed = True
                output.write(traceback_of(problem))
            for manager in list(_open_figures().values()):
                if manager.canvas.figure is not figure_of(value):
                    try:
                        output.images.append(figure_png(manager.canvas.figure))
                    except Exception as problem:
                        failed = True
                        output.write(f"A figure could not be drawn: {problem}\n")
        return Result(output.text(), output.images, failed)
