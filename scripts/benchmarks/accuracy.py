"""Test errors against training time, on one core, beside TorchNEP's."""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

import datasets
import matplotlib.pyplot as plt
import programs
import torchnep_baseline
from datasets import Dataset

SEEDS = ("1", "2", "3")
SETS = ("MoSi2N4", "Si", "acac", "NbMoTaW", "MPtrj-1k")
PBTE_SIZES = "n_max 4 4\nbasis_size 8 8\n"

Point = dict[str, Any]  # epochs, seconds, errors


def ours(dataset: Dataset, nep_in: str, work: Path, seeds: tuple[str, ...] = SEEDS) -> Point:
    """The median over seeds. Seconds are those of the steps, without test evaluation."""
    options = ("--test", str(dataset.test), *programs.ONE_CORE)
    runs = [
        programs.train(work / "ours", nep_in, dataset.train, *options, "--seed", s) for s in seeds
    ]
    return {
        "epochs": runs[0]["epochs"],
        "batch": int(runs[0]["settings"]["global batch"]),
        "seconds": statistics.median(run["seconds"]["training"] for run in runs),
        "errors": [statistics.median(kind) for kind in zip(*map(programs.errors_of, runs))],
    }


def our_curve(dataset: Dataset, work: Path, seeds: tuple[str, ...]) -> list[Point]:
    """Whole runs of an eighth, a quarter, a half and all of the default length."""
    default = ours(dataset, dataset.default_model, work)
    lengths = [max(1, default["epochs"] // divisor) for divisor in (8, 4, 2)]
    return [
        *(ours(dataset, f"{dataset.default_model}epoch {n}\n", work, seeds) for n in lengths),
        default,
    ]


def torchnep_curve(dataset: Dataset, batch: int, work: Path) -> list[Point]:
    folder = torchnep_baseline.baseline(dataset, batch, work)
    seconds = json.loads((folder / "timing.json").read_text())["seconds"]
    return [
        {
            "epochs": epoch,
            "batch": batch,
            "seconds": seconds[epoch - 1],
            "errors": programs.test_errors(folder / f"epoch_{epoch}.txt", dataset.test, work),
        }
        for epoch in range(1, len(seconds) + 1)
        if (folder / f"epoch_{epoch}.txt").exists()
    ]


def plot(curves: dict[str, dict[str, list[Point]]], path: Path) -> None:
    figure, axes = plt.subplots(2, len(curves), figsize=(14, 5.4), sharex="col", squeeze=False)
    for column, (name, of_set) in enumerate(curves.items()):
        for row, label in enumerate(("energy RMSE (meV/atom)", "force RMSE (meV/Å)")):
            for who, points in of_set.items():
                x, y = [p["seconds"] for p in points], [p["errors"][row] for p in points]
                axes[row, column].loglog(x, y, marker="o", markersize=3, label=who)
            axes[row, 0].set_ylabel(label)
        axes[0, column].set_title(name)
        axes[1, column].set_xlabel("training time on one core (s)")
    axes[0, 0].legend(fontsize=8)
    figure.tight_layout()
    figure.savefig(path, dpi=90)


def large_batch_rows(dataset: Dataset, usual: Point, work: Path) -> list[list[object]]:
    """Eight times the batch for 8/3 of the epochs is a third of the steps."""
    nep_in = (
        f"{dataset.default_model}batch {8 * usual['batch']}\nepoch {8 * usual['epochs'] // 3}\n"
    )
    return [[p["batch"], p["epochs"], p["errors"]] for p in (usual, ours(dataset, nep_in, work))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("work", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--curve-seeds", type=int, default=3, help="for the shorter runs")
    args = parser.parse_args()

    rows: list[list[object]] = []
    for name, sizes in (("MoSi2N4", None), ("PbTe-325", PBTE_SIZES)):
        dataset = datasets.load(args.data, name, args.work)
        own_nep_in = (args.data / name / "nep.in").read_text()
        point = ours(dataset, dataset.default_model + sizes if sizes else own_nep_in, args.work)
        published = programs.test_errors(args.data / name / "nep.txt", dataset.test, args.work)
        rows.append([name, point["errors"], point["seconds"], published])
    programs.print_table(("set", "nep_train", "seconds", "published GPUMD model"), rows)

    curves: dict[str, dict[str, list[Point]]] = {}
    rows = []
    for name in args.sets:
        dataset = datasets.load(args.data, name, args.work)
        own = our_curve(dataset, args.work, SEEDS[: args.curve_seeds])
        curves[name] = {"nep_train": own}
        for batch in (8,) if name in torchnep_baseline.LARGE_SETS else (8, 32):
            curves[name][f"TorchNEP, batch {batch}"] = torchnep_curve(dataset, batch, args.work)
        peer = min(
            (c[-1] for c in curves[name].values() if c is not own), key=lambda p: p["errors"][1]
        )
        over_best = [own[-1]["errors"][i] / min(p["errors"][i] for p in own[:-1]) for i in (0, 1)]
        ratio = f"1/{peer['seconds'] / own[-1]['seconds']:.0f}"
        times = [own[-1]["seconds"], peer["errors"], peer["batch"], peer["seconds"], ratio]
        rows.append([name, own[-1]["errors"], *times, over_best])
        if name == "NbMoTaW":
            programs.print_table(
                ("batch", "epochs", name), large_batch_rows(dataset, own[-1], args.work)
            )
    header = ("set", "nep_train", "seconds", "TorchNEP", "its batch", "its seconds", "time ratio")
    programs.print_table((*header, "default over best shorter run"), rows)
    (args.work / "accuracy.json").write_text(json.dumps(curves, indent=1))
    plot(curves, args.work / "accuracy.png")


if __name__ == "__main__":
    main()
