"""Stops a thread of turnout's at a known point; held_calls.c says where."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engines.process import wait_for
from integration.preload import preload


class HeldCalls:
    def __init__(self, folder: Path) -> None:
        self._file = folder / "held"
        library = preload(Path(__file__).with_suffix(".c"), folder)
        self.environment = library | {"HELD_CALLS": str(self._file)}

    @contextmanager
    def holding(self) -> Iterator[None]:
        self._file.touch()
        try:
            yield
        finally:
            self._file.unlink()

    @property
    def count(self) -> int:
        return len(self._file.read_text())

    def wait(self) -> None:
        wait_for(lambda: self.count, "a call to be held")
