"""Runs the built programs, and reads back what they report."""

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("NEP_BIN", ROOT / "build/bin")).resolve()
ONE_CORE = ("--device", "cpu", "--threads", "1")
ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

Word = Union[str, Path]


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    peak_bytes: int  # of the largest process


def run(program: str, *arguments: Word, ranks: int = 1) -> Finished:
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", str(ranks)]
    command: list[Word] = [*(launcher if ranks > 1 else []), BIN / program, *arguments]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise subprocess.CalledProcessError(status, command, output)
    return Finished(output, time.perf_counter() - start, usage.ru_maxrss * 1024)


def train(
    folder: Path, nep_in: str, frames: Path, *options: Word, ranks: int = 1
) -> dict[str, Any]:
    """Trains from scratch into `folder`. Returns summary.json, with the log as `log`."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "nep.in").write_text(nep_in)
    finished = run("nep_train", folder / "nep.in", frames, "-o", folder, *options, ranks=ranks)
    return {**json.loads((folder / "summary.json").read_text()), "log": finished.output}


def errors_of(summary: dict[str, Any]) -> list[float]:
    """The test RMSEs of energy, force and, with such labels, virial, in meV."""
    errors = summary["errors"]["test"]
    return [1000 * errors[kind]["rmse"] for kind in ("energy", "force", "virial") if kind in errors]


def test_errors(model: Path, frames: Path, work: Path) -> list[float]:
    output = run("nep_predict", model, frames, "-o", work / "prediction", *ONE_CORE).output
    return [float(x) for x in re.findall(r"RMSE +(\S+) .*meV", output)]


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    def text(cell: object) -> str:
        if isinstance(cell, float):
            return (
                f"{cell:,.0f}" if cell >= 1000 else f"{cell:.4g}" if cell >= 100 else f"{cell:.3g}"
            )
        return ", ".join(map(text, cell)) if isinstance(cell, list) else str(cell)

    print()
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(text, row))} |", flush=True)
