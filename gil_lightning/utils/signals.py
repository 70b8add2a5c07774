"""Stopping on a signal. The handlers only set a flag, and the work looks at it where it can be saved."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gil_lightning.utils.errors import Stopped

_received: list[int] = []


def received() -> int | None:
    return _received[0] if _received else None


def raise_if_received() -> None:
    if _received:
        raise Stopped(_received[0])


@contextmanager
def deferred(*numbers: int) -> Iterator[None]:
    def remember(number: int, _: Any) -> None:
        _received.append(number)

    before = {number: signal.signal(number, remember) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        _received.clear()
