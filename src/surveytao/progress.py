"""Progress on standard error: a bar in a terminal or notebook, and one log line elsewhere."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

log = logging.getLogger(__name__)


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call once a step, from any thread."""
    console = Console(stderr=True)
    if console.is_terminal or console.is_jupyter:
        with Progress(console=console, refresh_per_second=4, redirect_stdout=False) as bar:
            task = bar.add_task(escape(label), total=total)
            yield lambda: bar.advance(task)
    else:
        log.info("%s", label)
        yield lambda: None
