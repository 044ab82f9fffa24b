"""Reading ahead for a program that takes tensors to a GPU one at a time."""

from __future__ import annotations

import re
import threading
from collections.abc import Generator
from typing import Any

from .. import _core
from .._archive import Archive
from .._errors import Error
from .._stream import stream

# How far a request may be from the expected one. Programs skip tensors, and their threads race.
_SLACK = 8
# A program whose order is none that we know should not pay for guesses for long.
_MOST_GUESSES = 4


def _natural(name: str) -> list[str | int]:
    """The order in which transformers loads: layer 2 comes before layer 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]{1,18})", name))]


class Predictor:
    """Once two requests follow a usual order, streams the tensors that come next in it."""

    def __init__(self, archive: Archive, device: Any) -> None:
        self._archive, self._device = archive, device
        names = list(archive)
        orders = [sorted(names), sorted(names, key=_natural), names]
        self._orders = [{name: i for i, name in enumerate(order)} for order in orders]
        self._lock = threading.Lock()
        self._asked: set[str] = set()
        self._last: str | None = None
        self._guesses = 0
        self._pairs: Generator[tuple[str, Any], None, None] | None = None
        # What the stream will give, last first; and what it gave that was not asked for yet.
        self._coming: list[str] = []
        self._early: dict[str, Any] = {}

    def take(self, name: str) -> Any:
        """The tensor on the device, or None if the caller has to read it."""
        with self._lock:
            if name in self._asked:
                return None
            if name not in self._early and name not in self._coming[-_SLACK:]:
                self._guess(name)
            self._asked.add(name)
            self._last = name
            try:
                while self._pairs and name not in self._early and name in self._coming[-_SLACK:]:
                    self._early[self._coming.pop()] = next(self._pairs)[1]
            except (Error, RuntimeError):
                # The fault may be that of a tensor which nobody wants, or a lack of room for it.
                self._stop()
                self._guesses = _MOST_GUESSES
            tensor = self._early.pop(name, None)
            for stale in list(self._early)[:-_SLACK]:
                del self._early[stale]
            return tensor

    def close(self) -> None:
        with self._lock:
            self._stop()

    def _guess(self, name: str) -> None:
        self._stop()
        if self._last is None or self._guesses == _MOST_GUESSES:
            return
        last = self._last
        fitting = [order for order in self._orders if 0 < order[name] - order[last] <= _SLACK]
        if not fitting:
            return
        order = min(fitting, key=lambda order: order[name] - order[last])
        self._guesses += 1
        names = [each for each in list(order)[order[name] :] if each not in self._asked]
        rest = _core.Archive()
        for each in names:
            rest.add(each, self._archive._native.at(each))
        self._pairs = stream(Archive(rest, None), "torch", device=self._device)
        self._coming = names[::-1]

    def _stop(self) -> None:
        if self._pairs:
            self._pairs.close()
        self._pairs, self._coming, self._early = None, [], {}
