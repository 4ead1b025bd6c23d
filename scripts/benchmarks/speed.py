"""Whole runs of the programs on the CPU, beside TorchNEP, neppo and calorine."""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import datasets
import programs
import torchnep_baseline
from programs import ONE_CORE, print_table

SETS = ("PbTe-325", "MoSi2N4", "acac", "NbMoTaW", "MPtrj-1k")
PEER_ATOMS = 8000  # the peers are timed on a sample of each set
OWN_ATOM_STEPS = 400_000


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


def sample(source: Path, target: Path, wanted_atoms: int = PEER_ATOMS) -> int:
    """Evenly spaced frames, at least 32. Returns their atoms."""
    frames = datasets.read_frames(source)
    atoms = sum(len(frame) - 2 for frame in frames)
    chosen = frames[:: max(1, min(atoms // wanted_atoms, len(frames) // 32))]
    datasets.write_frames(target, chosen)
    return sum(len(frame) - 2 for frame in chosen)


def peer_seconds(*arguments: programs.Word) -> float:
    command: list[programs.Word] = [
        sys.executable,
        Path(__file__).with_name("peer_runs.py"),
        *arguments,
    ]
    output = subprocess.check_output(command, env=os.environ | programs.ONE_THREAD, text=True)
    return float(output.split()[-1])


class Benchmark:
    def __init__(self, data: Path, work: Path, peers: list[str]) -> None:
        self.work, self.peers = work, peers
        self.sets = {name: datasets.load(data, name, work) for name in SETS}
        self.results: dict[str, Any] = {}

    def report(self, name: str, header: tuple[str, ...], rows: list[list[object]]) -> None:
        print_table(header, rows)
        self.results[name] = [dict(zip(header, row)) for row in rows]
        (self.work / "speed.json").write_text(json.dumps(self.results, indent=1))

    def own(self, nep_in: str, frames: Path, *options: str, ranks: int = 1) -> dict[str, Any]:
        """Runs on a link to the frames, so that no test set beside them is found."""
        link = self.work / "frames.xyz"
        link.unlink(missing_ok=True)
        link.symlink_to(frames)
        atoms = sum(len(frame) - 2 for frame in datasets.read_frames(frames))
        nep_in += f"epoch {max(2, OWN_ATOM_STEPS // atoms)}\n"
        return programs.train(self.work / "ours", nep_in, link, *(options or ONE_CORE), ranks=ranks)

    def peer_rates(self, nep_in: str, frames: Path) -> list[float]:
        folder = self.work / "peer"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        atoms = sample(frames, folder / "train.xyz")
        rates = []
        for peer in self.peers:
            if peer == "neppo":
                (folder / "nep.in").write_text(nep_in)
                rates.append(atoms / peer_seconds("neppo", folder))
            else:
                options = ["--compile"] if peer == "torchnep-compiled" else []
                ends = torchnep_baseline.train(
                    folder / peer, nep_in + "epoch 3\n", folder / "train.xyz", *options
                )
                rates.append(atoms / (ends[1] - ends[0]))  # the last epoch also evaluates
        return rates

    def training(self, seed: int) -> None:
        cases = [(name, "default", "", 32) for name in SETS]
        cases += [("PbTe-325", "default", "", 8), ("MoSi2N4", "default", "", 8)]
        cases += [("acac", "default", "", 1), ("acac", "default", "", 1024)]
        cases += [("MoSi2N4", name, lines, 32) for name, lines in models(seed).items()]
        rows: list[list[object]] = []
        ratios = []
        for name, model, lines, batch in cases:
            nep_in, frames = (
                f"{self.sets[name].default_model}{lines}batch {batch}\n",
                self.sets[name].train,
            )
            rate = self.own(nep_in, frames)["atom_steps_per_second"]
            of_peers = self.peer_rates(nep_in, frames)
            ratios.append(rate / max(of_peers))
            rows.append([name, model, batch, rate, *of_peers, ratios[-1]])
            print(*rows[-1], file=sys.stderr)  # the peers are slow, so show progress
        rows.append(
            ["geometric mean", *[""] * (3 + len(self.peers)), statistics.geometric_mean(ratios)]
        )
        self.report("training", ("set", "model", "batch", "nep_train", *self.peers, "ratio"), rows)

    def phases(self) -> None:
        example = programs.ROOT / "examples/train.xyz"
        large = datasets.write_supercells(example, self.work / "large.xyz", (25, 25, 20), 1)
        # calorine is timed on a frame of 4,096 atoms in its place.
        smaller = datasets.write_supercells(example, self.work / "smaller.xyz", (8, 8, 8), 1)
        inputs = {name: (d.default_model, d.train) for name, d in self.sets.items()}
        inputs["one frame of 100,000 atoms"] = ("type 2 Si C\ncutoff 5 4\n", large)
        rows: list[list[object]] = []
        for name, (nep_in, frames) in inputs.items():
            run = self.own(nep_in, frames)
            seconds, model = run["seconds"], self.work / "ours/nep.txt"
            predict = ("nep_predict", model, frames, "-o", self.work / "prediction", *ONE_CORE)
            whole = min(programs.run(*predict).seconds for _ in range(3))
            # Few frames: outside the timing, calorine reads the model again for each size.
            atoms = sample(smaller if frames == large else frames, self.work / "sample.xyz", 1000)
            calorine = atoms / peer_seconds("calorine", model, self.work / "sample.xyz")
            rate = run["errors"]["train"]["atoms"] / whole
            parsing = frames.stat().st_size / 1e6 / seconds["parsing"]
            rows.append(
                [name, parsing, seconds["start_to_first_step"], rate, calorine, rate / calorine]
            )
        header = ("set", "parsing, MB/s", "first step, s", "nep_predict", "calorine", "ratio")
        self.report("phases", header, rows)

    def parallel(self) -> None:
        rows: list[list[object]] = []
        for name in ("PbTe-325", "NbMoTaW"):
            model, frames = self.sets[name].default_model, self.sets[name].train
            runs = [
                self.own(f"{model}batch 32\n", frames),
                self.own(f"{model}batch 32\n", frames, "--device", "cpu", "--threads", "2"),
                self.own(f"{model}batch 16\n", frames, *ONE_CORE, ranks=2),
                self.own(f"{model}batch 32\n", frames, *ONE_CORE, "--memory", "120M"),
            ]
            one, *others = (run["atom_steps_per_second"] for run in runs)
            rows.append([name, one, *(rate / one for rate in others)])
        header = ("set", "one core", "two threads", "two ranks", "in 120 MiB, mostly rebuilt")
        self.report("parallel", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("work", type=Path)
    peers = ["torchnep", "torchnep-compiled", "neppo"]
    parser.add_argument("--peers", nargs="+", choices=peers, default=peers)
    parts = ["training", "phases", "parallel"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--seed", type=int, default=random.randrange(10**6), help="of the random sizes"
    )
    args = parser.parse_args()

    print("Rates are atoms, or atom-steps, a second.")
    benchmark = Benchmark(args.data, args.work, args.peers)
    if "training" in args.parts:
        benchmark.training(args.seed)
    if "phases" in args.parts:
        benchmark.phases()
    if "parallel" in args.parts:
        benchmark.parallel()


if __name__ == "__main__":
    main()
