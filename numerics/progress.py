"""How a long computation reports the fraction of its work that is done, and how that is shown."""

import collections
import functools
import inspect
import multiprocessing
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, ParamSpec, TypeVar

Progress = Callable[[float], None] | None
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

REFRESH = 0.5  # seconds between two looks at the work
DELAY = 2.0  # seconds of work that need no bar
SETTLED = 10.0  # seconds of work after which an estimate is steady enough to print
LONG = 600.0  # seconds; a job that has this much left says so
CELLS = 24  # in a bar

_compiling: list[None] = []  # an entry for each such job that is under way
_has_bar = threading.Event()


def between(progress: Progress, start: float = 0.0, end: float = 1.0) -> Callable[[float], None]:
    """The report for a stage, whose own 0 to 1 is `start` to `end` of the whole."""

    def report(fraction: float) -> None:
        if progress:
            progress((1 - fraction) * start + fraction * end)

    return report


class TimeLeft:
    """The time left, estimated from the pace during the latest quarter of the time so far."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock, self.start = clock, clock()
        self.reports = collections.deque([(self.start, 0.0)])  # times, and fractions done
        self.last_notice = (0.0, 0.0)  # the seconds elapsed, and those left

    @property
    def fraction(self) -> float:
        return self.reports[-1][1]

    def update(self, fraction: float) -> None:
        now = self.clock()
        if fraction > self.fraction:
            self.reports.append((now, fraction))
        memory = max(SETTLED / 2, (now - self.start) / 4)
        while len(self.reports) > 4 and self.reports[1][0] < now - memory:
            self.reports.popleft()
        # The first report may be of work that an earlier attempt did, or follow a long set-up.
        if len(self.reports) > 2 and self.reports[0][1] == 0:
            self.reports.popleft()

    def seconds_left(self) -> float | None:
        """None while the pace is unknown."""
        (then, before), now = self.reports[0], self.clock()
        if self.fraction == before or now < self.start + 2:
            return None
        # A first report whose successor is long overdue was probably of reused work.
        if before == 0 and now - then > 3 * (self.reports[-1][0] - then):
            return None
        return (1 - self.fraction) * (now - then) / (self.fraction - before)

    def notice(self) -> str | None:
        """A line for a long job: at its start, when the estimate doubles, and now and then."""
        elapsed, left = self.clock() - self.start, self.seconds_left()
        when, estimated = self.last_notice
        is_due = elapsed > when + max(LONG, estimated / 10)
        is_news = left is not None and left > max(LONG, 2 * estimated) and elapsed > when + SETTLED
        is_unknown = left is None and not when and elapsed > 6 * SETTLED
        if not (is_due or is_news or is_unknown):
            return None
        self.last_notice = elapsed, left or 0.0
        if left is None and self.fraction:
            return f"{self.fraction:.0%} done after {in_words(elapsed)}, and the rest may take long"
        if left is None:
            return f"no part is done after {in_words(elapsed)}, so the whole may take long"
        return f"{self.fraction:.0%} done, about {in_words(left)} left"


def in_words(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} seconds"


@contextmanager
def while_compiling() -> Iterator[None]:
    """Let any bar say that code is being derived or compiled."""
    _compiling.append(None)
    try:
        yield
    finally:
        _compiling.pop()


def shown(doing: str) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Give a function a bar in a terminal or a notebook, unless its caller passes a `progress`."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @functools.wraps(function)
        def with_bar(*arguments: Any, **keywords: Any) -> Any:
            if _has_bar.is_set() or not _is_watched():
                return function(*arguments, **keywords)
            given = inspect.signature(function).bind(*arguments, **keywords)
            if given.arguments.get("progress"):
                return function(*arguments, **keywords)
            with progress_bar(doing) as report:
                if "progress" in given.signature.parameters:
                    given.arguments["progress"] = report
                return function(*given.args, **given.kwargs)

        return with_bar

    return decorate


@contextmanager
def progress_bar(
    doing: str, note: Callable[[str], None] = lambda _: None
) -> Iterator[Callable[[float], None]]:
    """Show a bar if someone watches, and `note` the notices of a long job in any case. Yields the
    function to call with the fraction done."""
    estimate, is_watched = TimeLeft(), _is_watched()
    ended, lock = threading.Event(), threading.Lock()

    def update(fraction: float) -> None:
        with lock:
            estimate.update(fraction)

    def watch() -> None:
        with ExitStack() as lines:
            show = None
            while not ended.wait(REFRESH):
                with lock:
                    text, notice = _in_one_line(doing, estimate), estimate.notice()
                if is_watched and estimate.clock() > estimate.start + DELAY:
                    show = show or lines.enter_context(_live_line())
                    show(text)
                if notice:
                    note(f"{doing}: {notice}. Ctrl-C stops it.")

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    _has_bar.set()
    try:
        yield update
    finally:
        _has_bar.clear()
        ended.set()
        watcher.join()  # or a last notice could land among the results


def _in_one_line(doing: str, estimate: TimeLeft) -> str:
    parts = [f"{doing}, {in_words(estimate.clock() - estimate.start)}"]
    full = round(CELLS * estimate.fraction)
    if estimate.fraction:
        parts.append(f"[{'#' * full:.<{CELLS}}] {estimate.fraction:.0%}")
    if _compiling:
        parts.append("compiling, for the first use only")
    elif (left := estimate.seconds_left()) is not None:
        parts.append(f"about {in_words(left)} left")
    return "  ".join(parts)


def _is_in_notebook() -> bool:
    return "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _is_watched() -> bool:
    """Whether this is the main thread of a user's own process, in a terminal or a notebook."""
    is_main = threading.current_thread() is threading.main_thread()
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    return is_main and not multiprocessing.parent_process() and (is_terminal or _is_in_notebook())


@contextmanager
def _live_line() -> Iterator[Callable[[str], None]]:
    """Yields the function that rewrites one line of text. That line vanishes at the end."""
    if _is_in_notebook():
        output = sys.modules["IPython.display"].display(
            {"text/plain": ""}, raw=True, display_id=True
        )
        yield lambda text: output.update({"text/plain": text}, raw=True)
        output.update({"text/plain": ""}, raw=True)
        return
    from rich.console import Console  # slow to import
    from rich.live import Live
    from rich.text import Text

    with Live(
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as line:
        yield lambda text: line.update(Text(text), refresh=True)
