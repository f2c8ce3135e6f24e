"""Messages and progress for a person at a terminal, or for a log."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta

_LOG_SECONDS = 10.0


class Console:
    """Results go to standard output, and progress to standard error."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet

    def say(self, *lines: str) -> None:
        if not self._quiet:
            print(*lines, sep="\n", flush=True)

    def warn(self, message: str) -> None:
        sys.stderr.write(f"Warning: {message}\n")  # In one call, since threads warn side by side.

    def status(self, failures: Mapping[str, Exception]) -> int:
        """List the inputs that failed, and return the exit status."""
        names: dict[str, list[str]] = {}
        for name, error in sorted(failures.items()):
            names.setdefault(str(error), []).append(name)
        if failures:
            lines = [f"  {', '.join(failed)}: {message}" for message, failed in names.items()]
            print(f"Error: {len(failures)} input(s) failed.", *lines, sep="\n", file=sys.stderr)
        return int(bool(failures))

    def stage(self, name: str) -> contextlib.AbstractContextManager[Callable[[float], None]]:
        """A block that gets a callback for the share of its work that is done."""
        if self._quiet:
            return contextlib.nullcontext(lambda share: None)
        return _bar(name) if sys.stderr.isatty() else contextlib.nullcontext(_log_lines(name))

    @contextlib.contextmanager
    def compile_notice(self) -> Iterator[None]:
        """Explain the wait, once, if a kernel is compiled within the block and not found in the cache."""
        from numba.core import event

        notices = iter(["Compiling for this machine. This takes some seconds, on the first run only."])

        class Listener(event.Listener):
            def on_start(_, started: event.Event) -> None:
                # Numba also compiles small functions of its own, which it never caches.
                if started.data["dispatcher"].py_func.__module__.startswith("photonbayes"):
                    for notice in notices:
                        self.say(notice)

            def on_end(_, ended: event.Event) -> None:
                pass

        with event.install_listener("numba:compile", Listener()):
            yield


@contextlib.contextmanager
def _bar(name: str) -> Iterator[Callable[[float], None]]:
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    with rich.progress.Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(name, total=1)
        yield lambda share: bar.update(task, completed=share)


def _log_lines(name: str) -> Callable[[float], None]:
    start = time.monotonic()
    due = start + _LOG_SECONDS / 5

    def report(share: float) -> None:
        nonlocal due
        if 0 < share < 0.995 and (now := time.monotonic()) >= due:
            due = now + _LOG_SECONDS
            left = timedelta(seconds=round((now - start) * (1 - share) / share))
            print(f"{name}: {share:.0%}, about {left} left", file=sys.stderr, flush=True)

    return report
