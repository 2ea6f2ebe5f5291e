"""The check of includes finds each kind of fault in a small tree."""

import pytest

from includes import find_faults

FOLDERS = ("app", "app/parts", "lib")


def ring(size):
    return {f"lib/m{i}.c": [f"lib/m{(i + 1) % size}.h"] for i in range(size)}


@pytest.mark.parametrize(
    ("files", "faults"),
    [
        ({"app/a.c": ["app/a.h", "app/parts/b.h", "lib/c.h"], "app/parts/b.h": ["lib/c.h"]}, []),
        (
            {"app/a.c": ["lib/b.h"], "lib/c.c": ["app/d.h"]},
            ["lib/c.c: includes app/d.h, from a folder above its own"],
        ),
        (
            {"app/parts/b.h": ["app/a.h"]},
            ["app/parts/b.h: includes app/a.h, from a folder above its own"],
        ),
        ({"lib/new/a.c": []}, ["lib/new/a.c: its folder is not listed in tests/includes.py"]),
        (
            {"lib/a.c": ["../app/b.h"]},
            ["lib/a.c: ../app/b.h is not a path from the root into a listed folder"],
        ),
        (ring(4), []),
        (
            ring(5) | {"app/a.c": ["lib/m0.h"]},
            ["5 modules include each other in a circle: lib/m0, lib/m1, lib/m2, lib/m3, lib/m4"],
        ),
    ],
)
def test_faults(tmp_path, files, faults):
    for name, headers in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("".join(f'#include "{header}"\n' for header in headers))
    assert find_faults(tmp_path, FOLDERS) == faults
