"""The check of includes finds each kind of fault in a small tree."""

import pytest

from includes import find_faults

FOLDERS = ("app", "app/parts", "lib")


def ring(size):
    return {f"lib/m{i}.c": [f"lib/m{(i + 1) % size}.h"] for i in range(size)}


def write(root, files):
    """A file is a list of lines, where the name of a header stands for its #include."""
    for name, lines in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(
            "\n".join(f'#include "{line}"' if line.endswith(".h") else line for line in lines)
        )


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
    write(tmp_path, files)
    assert find_faults(tmp_path, FOLDERS) == faults


@pytest.mark.parametrize(
    ("declaration", "definition", "own_header", "sizes"),
    [
        ("int f(void);", "int f(void)", {}, ["5"]),
        ("int f(void);", "const struct result *\nf(void)", {}, ["5"]),
        ("int f(void);", "PRINTF_LIKE(1, 2) int f(void)", {}, ["5"]),
        ("extern const struct row e[],\n    f[];", "const struct row f[] = {", {}, ["5"]),
        ("extern int f;", "int f;", {}, ["5"]),
        ("int f(void);", "int f(void)", {"lib/part.h": []}, ["6"]),
        ("int f(void);", "static int\nf(void)", {}, []),
        ("#define PRINTF_LIKE(a, b)", "PRINTF_LIKE(1, 2)\nstatic int f(void)", {}, []),
        ("/* See f(). */", "int f(void)", {}, []),
    ],
)
def test_a_header_leads_to_its_definitions(tmp_path, declaration, definition, own_header, sizes):
    # part.c alone can close the ring, and it sees m4.h only through another header.
    files = {"lib/m4.c": [], "lib/m4.h": [declaration], "lib/m0.h": ["lib/m4.h"]}
    write(tmp_path, ring(5) | files | own_header | {"lib/part.c": ["lib/m0.h", definition]})
    assert [fault.split()[0] for fault in find_faults(tmp_path, FOLDERS)] == sizes
