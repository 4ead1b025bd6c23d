"""GPU timings on generated frames: steps, each kernel against its roofline, and launch shapes."""

import argparse
import os
from pathlib import Path
from typing import Any
from unittest.mock import patch

import datasets
import operations
import programs

MODEL = "type 2 Si C\ncutoff 5 4\n"
SWEEP = {
    "NEP_CUDA_WARPS": (1, 2, 8),
    "NEP_CUDA_BLOCKS_PER_SM": (2, 4, 16, 32),
    "NEP_CUDA_UPDATE_WARPS": (4, 8),
}
# Of an H100 SXM, from its data sheet.
PEAK_FLOPS = 67e12
PEAK_BYTES = 3.35e12


def print_kernels(small: dict[str, Any], large: dict[str, Any]) -> None:
    frames = datasets.read_frames(programs.ROOT / "examples/train.xyz")[:8]
    counts = operations.gpu_kernels(operations.count_neighbours(frames, MODEL))
    atoms = large["errors"]["train"]["atoms"] * large["epochs"]
    rows = []
    for phase, seconds in large["seconds"].items():
        if phase.startswith("kernel "):
            row = [
                phase[7:],
                *(1e6 * run["seconds"][phase] / run["steps"] for run in (small, large)),
            ]
            if phase[7:] in counts:
                flops, moved = counts[phase[7:]]
                least = atoms * max(flops / PEAK_FLOPS, moved / PEAK_BYTES)
                row += [flops / 1e3, moved / 1e3, 100 * least / seconds]
            rows.append([*row, "", "", ""][:6])
    header = (
        "kernel, with its launch and wait",
        "µs at batch 32",
        "at 1,024",
        "kFLOP an atom",
        "kB an atom",
        "% of an H100's roofline",
    )
    programs.print_table(header, rows)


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
        return {**summary, "steps": steps, "step": 1e6 * summary["seconds"]["training"] / steps}

    runs = [("default", batch, timed(batch)) for batch in (1, 8, 32, 1024)]
    runs += [
        ("l_max 8", 32, timed(32, "l_max 8 2 0\n")),
        ("AdamW", 32, timed(32, "optimizer adamw\n")),
    ]
    runs += [
        ("default, rebuilt", batch, timed(batch, NEP_CUDA_REBUILD="1")) for batch in (32, 1024)
    ]
    print(runs[0][2]["devices"][0])
    rows = [
        [name, batch, run["step"], run["atom_steps_per_second"] / 1e6] for name, batch, run in runs
    ]
    programs.print_table(("model", "frames of 256 atoms", "µs a step", "M atom-steps/s"), rows)

    print_kernels(
        *(timed(batch, NEP_CUDA_TIME_KERNELS="1", NEP_CUDA_REBUILD="1") for batch in (32, 1024))
    )

    shapes = [(name, str(value)) for name, values in SWEEP.items() for value in values]
    rows = [
        [f"{name}={value}", *(timed(batch, **{name: value})["step"] for batch in (32, 1024))]
        for name, value in shapes
    ]
    programs.print_table(("launch shape", "µs a step at batch 32", "at 1,024"), rows)

    large = datasets.write_supercells(
        programs.ROOT / "examples/train.xyz", args.work / "large.xyz", repeats, 10 * count
    )
    run = programs.run(
        "nep_predict",
        args.work / "gpu/nep.txt",
        large,
        "-o",
        args.work / "prediction",
        "--device",
        "cuda",
    )
    megabytes = large.stat().st_size / 1e6
    programs.print_table(
        ("nep_predict, MB", "seconds", "MB/s"), [[megabytes, run.seconds, megabytes / run.seconds]]
    )


if __name__ == "__main__":
    main()
