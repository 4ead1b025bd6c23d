"""Whole runs of the programs beside TorchNEP, neppo and calorine, and on a GPU beside gnep."""

import argparse
import json
import math
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import datasets
import operations
import programs
import torchnep_baseline
from programs import ONE_CORE, print_table

SETS = ("PbTe-325", "MoSi2N4", "acac", "NbMoTaW", "MPtrj-1k")
PARTS = ("training", "peak", "phases", "prediction", "parallel", "growth")
PEER_ATOMS = 8000  # on the CPU, the peers are timed on a sample of each set
PEER_SECONDS = 90  # for neppo's four epochs
OWN_ATOM_STEPS = 400_000
EXAMPLE_MODEL = "type 2 Si C\ncutoff 5 4\n"
LARGE_FRAME = "one frame of 100,000 atoms"
Row = list[object]


def models(seed: int) -> dict[str, str]:
    draw = random.Random(seed).randint
    drawn = (
        f"n_max {draw(2, 10)} {draw(2, 8)}\nbasis_size {draw(4, 14)} {draw(4, 12)}\n"
        f"l_max {draw(3, 6)} {2 * draw(0, 1)} {draw(0, 1)}\nneuron {draw(10, 100)}\n"
    )
    return {
        "UNEP-v1's sizes with ZBL": "n_max 4 4\nbasis_size 8 8\nl_max 4 2 1\nneuron 80\nzbl 2\n",
        "l_max 8": "l_max 8 2 0\n",
        "every invariant": "l_max 4 1 1 1 1 1 1\n",
        f"random: {'; '.join(drawn.splitlines())}": drawn,
    }


def peer_seconds(*arguments: programs.Word, timeout: float = 3600) -> float:
    command: list[programs.Word] = [
        sys.executable,
        Path(__file__).with_name("peer_runs.py"),
        *arguments,
    ]
    environment = os.environ | programs.ONE_THREAD
    output = subprocess.check_output(command, env=environment, text=True, timeout=timeout)
    return float(output.split()[-1])


def gnep_epoch_seconds(program: Path, folder: Path, nep_in: str) -> float:
    """The difference of two runs, which cancels the start."""
    seconds = []
    for epochs in (1, 6):
        (folder / "gnep.in").write_text(f"{nep_in}epoch {epochs}\n")
        start = time.perf_counter()
        subprocess.run([program.resolve()], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        seconds.append(time.perf_counter() - start)
    return (seconds[1] - seconds[0]) / 5


class Benchmark:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.work = args, args.work
        self.on_gpu = args.device == "cuda"
        self.peers = [*args.peers, *(["gnep"] if args.gnep else [])]
        self.sets = {name: datasets.load(args.data, name, self.work) for name in SETS}
        self.results: dict[str, Any] = {}

    def report(self, name: str, header: tuple[str, ...], rows: list[Row]) -> None:
        print_table(header, rows)
        self.results[name] = [dict(zip(header, row)) for row in rows]
        (self.work / "speed.json").write_text(json.dumps(self.results, indent=1))

    def own(
        self, nep_in: str, frames: Path, *options: str, ranks: int = 1, runs: int = 3
    ) -> dict[str, Any]:
        """The fastest of a few runs, on a link to the frames so that no test set is found."""
        link = self.work / "frames.xyz"
        link.unlink(missing_ok=True)
        link.symlink_to(frames.resolve())
        atom_steps = OWN_ATOM_STEPS * (100 if self.on_gpu else 1)
        nep_in += f"epoch {max(2, atom_steps // datasets.atoms_in(datasets.read_frames(frames)))}\n"
        options = options or (("--device", "cuda") if self.on_gpu else ONE_CORE)
        summaries = [
            programs.train(self.work / "ours", nep_in, link, *options, ranks=ranks)
            for _ in range(runs)
        ]
        fastest = max(summaries, key=lambda summary: summary["atom_steps_per_second"])
        fastest["seconds"] = {
            phase: min(s["seconds"][phase] for s in summaries) for phase in fastest["seconds"]
        }
        return fastest

    def peer_rate(self, peer: str, nep_in: str, frames: Path) -> float:
        """NaN if the peer cannot run the case, or takes too long."""
        folder = self.work / "peer"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        chosen = datasets.sample(frames, 10**9 if self.on_gpu else PEER_ATOMS)
        train = datasets.write_frames(folder / "train.xyz", chosen)
        try:
            if peer == "gnep":
                seconds = gnep_epoch_seconds(self.args.gnep, folder, nep_in)
            elif peer == "neppo":
                (folder / "nep.in").write_text(nep_in)
                seconds = peer_seconds("neppo", folder, self.args.device, timeout=PEER_SECONDS)
            else:
                options = [
                    "--device",
                    self.args.device,
                    *(["--compile"] if "compiled" in peer else []),
                ]
                ends = torchnep_baseline.train(folder / peer, nep_in + "epoch 4\n", train, *options)
                # The first epoch compiles, and the last also evaluates.
                seconds = min(ends[1] - ends[0], ends[2] - ends[1])
        except subprocess.SubprocessError:
            return math.nan
        return datasets.atoms_in(chosen) / seconds

    def training(self) -> None:
        cases = [(name, "default", "", 32) for name in SETS]
        cases += [("PbTe-325", "default", "", 8), ("MoSi2N4", "default", "", 8)]
        cases += [("acac", "default", "", 1), ("acac", "default", "", 1024)]
        cases += [("MoSi2N4", name, lines, 32) for name, lines in models(self.args.seed).items()]
        rows: list[Row] = []
        ratios = []
        for name, model, lines, batch in cases:
            nep_in = f"{self.sets[name].default_model}{lines}batch {batch}\n"
            frames = self.sets[name].train
            of_peers = [self.peer_rate(peer, nep_in, frames) for peer in self.peers]
            rate = self.own(nep_in, frames)["atom_steps_per_second"]
            ratios.append(rate / max(filter(math.isfinite, of_peers)))
            rows.append([name, model, batch, rate, *of_peers, ratios[-1]])
            print(*rows[-1], file=sys.stderr)  # the peers are slow, so show progress
        rows.append(
            ["geometric mean", *[""] * (3 + len(self.peers)), statistics.geometric_mean(ratios)]
        )
        self.report("training", ("set", "model", "batch", "nep_train", *self.peers, "ratio"), rows)

    def peak(self) -> None:
        program = self.work / "peak"
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-o", str(program)]
        subprocess.run(["c++", *flags, Path(__file__).with_name("peak.cpp")], check=True)
        rows: list[Row] = []
        for name, dataset in self.sets.items():
            around = operations.count_neighbours(
                datasets.sample(dataset.train, 1500, 1), dataset.default_model
            )
            flops = operations.cpu_flops(around)
            peak = float(subprocess.check_output([program]))
            rate = self.own(f"{dataset.default_model}batch 32\n", dataset.train, *ONE_CORE)[
                "atom_steps_per_second"
            ]
            rows.append(
                [
                    name,
                    around.pairs,
                    around.angular_pairs,
                    flops / 1e3,
                    rate * flops / 1e9,
                    peak,
                    100 * rate * flops / 1e9 / peak,
                ]
            )
        header = (
            "set",
            "radial neighbours",
            "angular",
            "kFLOP an atom",
            "GFLOP/s",
            "peak",
            "% of it",
        )
        self.report("peak", header, rows)

    def supercell(self, repeats: tuple[int, int, int], count: int = 1) -> Path:
        target = self.work / f"supercell-{math.prod(repeats)}-{count}.xyz"
        return datasets.write_supercells(
            programs.ROOT / "examples/train.xyz", target, repeats, count
        )

    def inputs(self) -> dict[str, tuple[str, Path]]:
        public = {name: (d.default_model, d.train) for name, d in self.sets.items()}
        return {**public, LARGE_FRAME: (EXAMPLE_MODEL, self.supercell((25, 25, 20)))}

    def phases(self) -> None:
        rows: list[Row] = []
        for name, (nep_in, frames) in self.inputs().items():
            run = self.own(nep_in, frames)
            seconds, atoms = run["seconds"], run["errors"]["train"]["atoms"]
            row: Row = [
                name,
                seconds["start_to_first_step"],
                frames.stat().st_size / 1e6 / seconds["parsing"],
            ]
            row += [atoms / 1e6 / seconds["neighbours"], run["atom_steps_per_second"] / 1e6]
            row += [100 * seconds.get("optimizer", math.nan) / seconds["training"]]
            row += [
                run["evaluated_atoms"] / 1e6 / seconds["evaluation"],
                atoms / 1e6 / seconds["writing"],
            ]
            rows.append(row)
        header = (
            "set",
            "first step, s",
            "parsing, MB/s",
            "neighbours, M/s",
            "step, M/s",
            "optimizer, % of it",
            "evaluation, M/s",
            "writing, M/s",
        )
        self.report("phases", header, rows)

    def predict(self, frames: Path) -> programs.Finished:
        device = ("--device", "cuda") if self.on_gpu else ONE_CORE
        model, folder = self.work / "ours/nep.txt", self.work / "prediction"
        runs = []
        for _ in range(7):
            shutil.rmtree(folder, ignore_errors=True)
            runs.append(programs.run("nep_predict", model, frames, "-o", folder, *device))
        return min(runs, key=lambda run: run.seconds)

    def prediction(self) -> None:
        rows: list[Row] = []
        for name, (nep_in, frames) in self.inputs().items():
            self.own(nep_in, frames, runs=1)
            # calorine gets few frames, since outside the timing it reads the model again for each
            # size; and 4,096 atoms in place of the large frame.
            chosen = datasets.sample(
                self.supercell((8, 8, 8)) if name == LARGE_FRAME else frames, 1000
            )
            sample = datasets.write_frames(self.work / "sample.xyz", chosen)
            calorine = datasets.atoms_in(chosen) / peer_seconds(
                "calorine", self.work / "ours/nep.txt", sample
            )
            # The smallest sets take a few times as long as a program needs to start.
            tenfold = datasets.write_frames(
                self.work / "tenfold.xyz",
                datasets.read_frames(frames) * (1 if name == LARGE_FRAME else 10),
            )
            rate, of_tenfold = (
                datasets.atoms_in(datasets.read_frames(path)) / self.predict(path).seconds
                for path in (frames, tenfold)
            )
            rows.append(
                [
                    name,
                    rate,
                    calorine,
                    rate / calorine,
                    "" if name == LARGE_FRAME else of_tenfold / calorine,
                ]
            )
        self.report(
            "prediction", ("set", "nep_predict", "calorine", "ratio", "for ten copies"), rows
        )

    def parallel(self) -> None:
        rows: list[Row] = []
        for name in ("PbTe-325", "NbMoTaW"):
            model, frames = self.sets[name].default_model, self.sets[name].train
            runs = [
                self.own(f"{model}batch 32\n", frames, *ONE_CORE),
                self.own(f"{model}batch 32\n", frames, "--device", "cpu", "--threads", "2"),
                self.own(f"{model}batch 16\n", frames, *ONE_CORE, ranks=2),
                self.own(f"{model}batch 32\n", frames, *ONE_CORE, "--memory", "120M"),
            ]
            one, *others = (run["atom_steps_per_second"] for run in runs)
            rows.append([name, one, *(rate / one for rate in others)])
        header = ("set", "one core", "two threads", "two ranks", "in 120 MiB, partly rebuilt")
        self.report("parallel", header, rows)

    def growth(self) -> None:
        def costs(frames: Path) -> list[float]:
            run = self.own(EXAMPLE_MODEL + "batch 32\n", frames)
            predicted = self.predict(frames)
            return [
                run["seconds"]["training"] / run["epochs"],
                run["peak_memory_bytes"],
                predicted.seconds,
                predicted.peak_bytes,
            ]

        cases = {
            "atoms in a frame: 10,000 to 100,000": (
                self.supercell((25, 25, 2)),
                self.supercell((25, 25, 20)),
            ),
            "frames of 64 atoms: 300 to 3,000": (
                self.supercell((2, 2, 2), 300),
                self.supercell((2, 2, 2), 3000),
            ),
        }
        rows: list[Row] = [
            [name, *(after / before for before, after in zip(costs(small), costs(large)))]
            for name, (small, large) in cases.items()
        ]
        self.report(
            "growth", ("ten times the", "epoch", "its memory", "nep_predict", "its peak"), rows
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("work", type=Path)
    peers = ["torchnep-compiled", "neppo", "torchnep"]
    parser.add_argument("--peers", nargs="+", choices=peers, default=peers)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--gnep", type=Path, help="GPUMD's program, to time as a peer on a GPU")
    parser.add_argument(
        "--seed", type=int, default=random.randrange(10**6), help="of the random sizes"
    )
    args = parser.parse_args()

    print("Rates are atoms, or atom-steps, a second.")
    benchmark = Benchmark(args)
    for part in args.parts:
        getattr(benchmark, part)()


if __name__ == "__main__":
    main()
