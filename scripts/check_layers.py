#!/usr/bin/env python3
"""Fails on an include that goes against the order of the layers in src/CMakeLists.txt."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MPI_LAYER = "parallel"


def faults(root: Path) -> Iterator[str]:
    listed = re.findall(
        r"^add_layer\((\w+)", (root / "src/CMakeLists.txt").read_text(), re.MULTILINE
    )
    order = ["kernels", *listed, "apps"]

    def layer_of(path: Path) -> str:
        return path.parts[1] if path.parts[0] == "src" else path.parts[0]

    for folder in ("kernels", "src", "apps"):
        for file in sorted((root / folder).rglob("*.[ch]*")):
            name = file.relative_to(root)
            if layer_of(name) not in order:
                yield f"{name}: its folder is not a layer"
                continue
            allowed = order[: order.index(layer_of(name)) + 1]
            for mark, included in re.findall(
                r'^#include (["<])([^">]+)', file.read_text(), re.MULTILINE
            ):
                if mark == '"' and layer_of(Path(included)) not in allowed:
                    yield f"{name}: includes {included}, of a later layer"
                if included in ("mpi.h", "nccl.h") and layer_of(name) != MPI_LAYER:
                    yield f"{name}: includes {included}, which only src/{MPI_LAYER} may"


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT))
    print("\n".join(found) or "Every include follows the layers.")
    sys.exit(1 if found else 0)
