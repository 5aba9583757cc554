"""Results kept in memory, for a process that answers many requests."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass
class _Slot:
    lock: Lock = field(default_factory=Lock)
    version: Hashable = field(default_factory=object)
    value: Any = None


class Memo:
    """Each name keeps its latest version. A thread waits only for the one that builds what it wants."""

    def __init__(self, size: int = 512) -> None:
        self._size, self._lock = size, Lock()
        self._slots: OrderedDict[Hashable, _Slot] = OrderedDict()

    def get(self, name: Hashable, version: Hashable, build: Callable[[], T]) -> T:
        with self._lock:
            slot = self._slots.setdefault(name, _Slot())
            self._slots.move_to_end(name)
            if len(self._slots) > self._size:
                self._slots.popitem(last=False)
        with slot.lock:
            if slot.version != version:
                slot.value, slot.version = build(), version
            return slot.value
