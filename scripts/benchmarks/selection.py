"""nep_select beside TorchNEP, and its picks beside random ones."""

import argparse
import os
import random
import shutil
import statistics
import time
from pathlib import Path

import datasets
import numpy as np
import programs
import torch
from programs import ONE_CORE
from scipy.stats import spearmanr
from torchnep import extrapolation

SETS = ("acac", "MoSi2N4", "Si", "NbMoTaW")
FIRST_FRAMES = 100
PICKED_FRAMES = 100


def select(model: Path, train: Path, pool: Path, folder: Path, *options: str) -> float:
    shutil.rmtree(folder, ignore_errors=True)
    arguments: tuple[programs.Word, ...] = (model, train, pool, "-o", folder, "--no-asi")
    return programs.run("nep_select", *arguments, *ONE_CORE, *options).seconds


def grades_in(folder: Path) -> list[float]:
    return [float(line.split()[3]) for line in (folder / "grades.tsv").read_text().splitlines()[1:]]


def beside_torchnep(dataset: datasets.Dataset, work: Path) -> list[object]:
    """The pool is the test set. MaxVol has many solutions, so TorchNEP runs with two seeds.

    Both programs get the faster of two times.
    """
    programs.train(work / "model", dataset.default_model, dataset.train)
    model = work / "model/nep.txt"

    def torchnep_run(seed: int) -> tuple[float, list[float]]:
        quiet = {"device": "cpu", "verbose": False}
        start = time.process_time()
        active = extrapolation.build_active_set(
            str(model), str(dataset.train), str(work / "set.pt"), seed=seed, **quiet
        )
        graded = extrapolation.compute_gamma(str(model), active, str(dataset.test), **quiet)
        return time.process_time() - start, list(graded["grade"])

    runs = [torchnep_run(seed) for seed in (0, 1)]
    their_seconds, theirs = min(runs)[0], runs[0][1]
    seconds = min(
        select(model, dataset.train, dataset.test, work / "selection", "--count", "0") for _ in runs
    )
    ours = grades_in(work / "selection")
    select(model, dataset.train, dataset.train, work / "selection", "--count", "0")
    outside = np.maximum(ours, theirs) > 1.01
    return [
        dataset.name,
        seconds,
        their_seconds,
        their_seconds / seconds,
        f"{max(grades_in(work / 'selection')):.3f}",
        float(spearmanr(ours, theirs)[0]),
        float(spearmanr(runs[1][1], theirs)[0]),
        float(spearmanr(np.array(ours)[outside], np.array(theirs)[outside])[0]),
    ]


def beside_random(dataset: datasets.Dataset, seed: int, work: Path) -> list[list[float]]:
    """Errors before, with picked frames and with random ones, on the frames that none saw."""
    frames = datasets.read_frames(dataset.train)
    random.Random(seed).shuffle(frames)
    first, pool = frames[:FIRST_FRAMES], frames[FIRST_FRAMES:]

    def train(name: str, more: list[list[str]]) -> Path:
        path = datasets.write_frames(work / f"{name}.xyz", first + more)
        programs.train(work / name, dataset.default_model, path, "--seed", str(seed))
        return work / name / "nep.txt"

    models = [train("first", [])]
    pool_xyz = datasets.write_frames(work / "pool.xyz", pool)
    select(
        models[0], work / "first.xyz", pool_xyz, work / "selection", "--count", str(PICKED_FRAMES)
    )
    rows = (work / "selection/picks.tsv").read_text().splitlines()[1:]
    picked = {int(row.split()[0]) - 1 for row in rows}
    models += [
        train("picked", [pool[i] for i in sorted(picked)]),
        train("random", pool[: len(picked)]),
    ]
    rest = [frame for i, frame in enumerate(pool) if i not in picked and i >= len(picked)]
    rest_xyz = datasets.write_frames(work / "rest.xyz", rest)
    return [programs.test_errors(model, rest_xyz, work) for model in models]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("work", type=Path)
    parser.add_argument(
        "--parts", nargs="+", choices=["peer", "random"], default=["peer", "random"]
    )
    args = parser.parse_args()
    torch.set_num_threads(1)
    os.environ["TORCHNEP_PREPROC_WORKERS"] = "1"

    if "peer" in args.parts:
        rows = [
            beside_torchnep(datasets.load(args.data, name, args.work), args.work) for name in SETS
        ]
        header = (
            "set",
            "nep_select, s",
            "TorchNEP, s",
            "ratio",
            "largest training grade",
            "rank correlation",
            "TorchNEP's with itself",
            "of frames above 1.01",
        )
        programs.print_table(header, rows)
    if "random" in args.parts:
        dataset = datasets.load(args.data, "NbMoTaW", args.work)
        runs = [beside_random(dataset, seed, args.work) for seed in (1, 2, 3)]
        means = [[statistics.mean(errors) for errors in zip(*column)] for column in zip(*runs)]
        table: list[list[object]] = [[seed + 1, *run] for seed, run in enumerate(runs)]
        programs.print_table(
            ("seed", "first frames", "with picked", "with random"), [*table, ["mean", *means]]
        )


if __name__ == "__main__":
    main()
