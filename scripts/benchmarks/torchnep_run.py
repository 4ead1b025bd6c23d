"""Train with TorchNEP on one core, and record its clock and models as it goes.

FOLDER holds nep.in. The run leaves there `timing.json`, with the CPU seconds at the end of
each epoch, and `epoch_N.txt`, the best model so far, at a few epochs.
"""

import argparse
import contextlib
import io
import json
import re
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torchnep

SNAPSHOTS = {1, 2, 3, 5, 10, 20, 35, 50, 100, 200, 300, 350, 400, 500}


class EpochClock(io.StringIO):
    """Stands in for stdout: TorchNEP has no callbacks, but prints a line after each epoch."""

    def __init__(self, folder: Path, now: Callable[[], float]) -> None:
        super().__init__()
        self.folder = folder
        self.now = now
        self.start = 0.0
        self.seconds: list[float] = []

    def write(self, text: str) -> int:
        if "Training: epochs" in text:
            self.start = self.now()
        elif re.search(r"Epoch +\d+ \|", text):
            finished = len(self.seconds)  # nep_best.txt is saved after its epoch's line
            if finished in SNAPSHOTS:
                shutil.copy(self.folder / "nep_best.txt", self.folder / f"epoch_{finished}.txt")
            self.seconds.append(self.now() - self.start)
        return len(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("train_xyz")
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    torch.set_num_threads(1)
    clock = EpochClock(
        args.folder, time.process_time if args.device == "cpu" else time.perf_counter
    )
    with contextlib.redirect_stdout(clock):
        torchnep.train_nep(
            str(args.folder / "nep.in"),
            args.train_xyz,
            output_dir=str(args.folder),
            device=args.device,
            use_compile=args.compile,
            restart=False,
            prediction_interval=0,
            run_seed=1,
        )
    shutil.copy(args.folder / "nep_best.txt", args.folder / f"epoch_{len(clock.seconds)}.txt")
    timing = {"version": torchnep.__version__, "seconds": clock.seconds}
    (args.folder / "timing.json").write_text(json.dumps(timing))


if __name__ == "__main__":
    main()
