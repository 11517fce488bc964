"""Long work reports its progress here; whoever runs it decides how that is shown."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Listener = Callable[[str, int, int], None]  # label, done, total

_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


@contextmanager
def reported_to(listener: Listener | None) -> Iterator[None]:
    """Send the progress of the work in this block to `listener`, or to nobody."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track(items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    """Yield the items, and report each as done when the next is asked for."""
    report = _listener.get() or (lambda *_: None)
    report(label, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        report(label, done, total)
