"""GPU timings on generated frames: whole steps, each kernel, and a sweep of the launch shapes."""

import argparse
import os
import re
from pathlib import Path
from typing import Any
from unittest.mock import patch

import datasets
import programs

MODEL = "type 2 Si C\ncutoff 5 4\n"
SWEEP = {
    "NEP_CUDA_WARPS": (1, 2, 8),
    "NEP_CUDA_BLOCKS_PER_SM": (2, 4, 16, 32),
    "NEP_CUDA_UPDATE_WARPS": (4, 8),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--tiny", action="store_true", help="only to rehearse this script")
    args = parser.parse_args()

    repeats, count = ((1, 1, 1), 2) if args.tiny else ((4, 4, 2), 1024)
    frames = datasets.write_supercells(
        programs.ROOT / "examples/train.xyz", args.work / "frames.xyz", repeats, count
    )

    def timed(batch: int, lines: str = "", **variables: str) -> dict[str, Any]:
        epochs = 1 if args.tiny else min(40, 2 * batch)
        with patch.dict(os.environ, variables):
            nep_in = f"{MODEL}{lines}batch {batch}\nepoch {epochs}\n"
            summary = programs.train(args.work / "gpu", nep_in, frames, "--device", "cuda")
        steps = epochs * -(-count // batch)
        return {**summary, "step": 1e6 * summary["seconds"]["training"] / steps}

    cases = [("default", "", batch) for batch in (1, 8, 32, 1024)]
    cases += [("l_max 8", "l_max 8 2 0\n", 32), ("AdamW", "optimizer adamw\n", 32)]
    runs = [(name, batch, timed(batch, lines)) for name, lines, batch in cases]
    print(runs[0][2]["devices"][0])
    rows = [
        [name, batch, run["step"], run["atom_steps_per_second"] / 1e6] for name, batch, run in runs
    ]
    programs.print_table(("model", "frames of 256 atoms", "µs a step", "M atom-steps/s"), rows)

    logs = [timed(batch, NEP_CUDA_TIME_KERNELS="1")["log"] for batch in (32, 1024)]
    small, large = (dict(re.findall(r"kernel (\w+) +(\S+) us", log)) for log in logs)
    rows = [[kernel, small[kernel], large[kernel]] for kernel in small]
    programs.print_table(("kernel, with its launch and wait", "µs at batch 32", "at 1,024"), rows)

    shapes = [(name, str(value)) for name, values in SWEEP.items() for value in values]
    rows = [[f"{name}={value}", timed(32, **{name: value})["step"]] for name, value in shapes]
    programs.print_table(("launch shape", "µs a step at batch 32"), rows)


if __name__ == "__main__":
    main()
