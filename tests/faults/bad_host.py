"""The controls of bad_host.c."""

import ctypes
import mmap
from pathlib import Path

from integration.preload import preload


class Troubles(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in (
            "clock_ahead",
            "single_bytes",
            "no_memory",
            "pause_after_send",
        )
    )


def bad_host(folder: Path) -> tuple[Troubles, dict[str, str]]:
    """The switches, and the environment of a turnout that obeys them."""
    path = folder / "troubles"
    path.write_bytes(bytes(Troubles()))
    with path.open("r+b") as file:
        troubles = Troubles.from_buffer(mmap.mmap(file.fileno(), 0))
    environment = preload(Path(__file__).with_name("bad_host.c"), folder)
    return troubles, environment | {"BAD_HOST": str(path)}
