"""TorchNEP's side of the benchmarks. A finished run is kept, since some take half an hour."""

import json
import os
import subprocess
import sys
from pathlib import Path

from datasets import Dataset
from programs import ONE_THREAD

FULL_EPOCHS = 600
LARGE_SETS = {"MPtrj-1k", "NbMoTaW"}
LARGE_SET_SECONDS = 20 * 60


def train(folder: Path, nep_in: str, train_xyz: Path, *options: str) -> list[float]:
    """Returns the CPU seconds at the end of each epoch."""
    timing = folder / "timing.json"
    if not timing.exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "nep.in").write_text(nep_in)
        runner = Path(__file__).with_name("torchnep_run.py")
        subprocess.run(
            [sys.executable, runner, folder, train_xyz, *options],
            env=os.environ | ONE_THREAD,
            check=True,
        )
    return list(json.loads(timing.read_text())["seconds"])


def baseline(dataset: Dataset, batch: int, work: Path) -> Path:
    """Trains in two stages, for 600 epochs or, on a large set, 20 minutes. Returns the folder."""
    folder = work / f"torchnep-{dataset.name}-batch{batch}"
    nep_in = f"{dataset.default_model}batch {batch}\nstage2 1\n"
    epochs = FULL_EPOCHS
    if dataset.name in LARGE_SETS:
        first, second = train(folder / "pace", f"{nep_in}epoch 2\n", dataset.train)
        epochs = round(LARGE_SET_SECONDS / (second - first))
    train(folder, f"{nep_in}epoch {epochs}\n", dataset.train)
    return folder
