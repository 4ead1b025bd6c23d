"""One epoch and a prediction on four ranks, for up to a million generated frames of 32 atoms."""

import argparse
import shutil
from pathlib import Path

import datasets
import programs

RANKS = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="needs 8 GB")
    parser.add_argument("--frames", type=int, nargs="+", default=(100_000, 1_000_000))
    args = parser.parse_args()

    example = programs.ROOT / "examples"
    nep_in = "type 2 Si C\ncutoff 4 2.6\nepoch 1\n"
    rows: list[list[object]] = []
    for count in args.frames:
        work = args.work / f"scale-{count}"
        frames = datasets.write_supercells(
            example / "train.xyz", work / "frames.xyz", (2, 2, 1), count
        )
        options = (*programs.ONE_CORE, "--memory", "900M")
        summary = programs.train(work / "output", nep_in, frames, *options, ranks=RANKS)
        arguments = (work / "output/nep.txt", frames, "-o", work / "prediction")
        predicted = programs.run("nep_predict", *arguments, *programs.ONE_CORE, ranks=RANKS)
        seconds = summary["seconds"]
        of_training = [seconds["training"], seconds["total"], summary["peak_memory_bytes"] >> 20]
        rows.append(
            [
                count,
                frames.stat().st_size / 1e9,
                *of_training,
                predicted.seconds,
                predicted.peak_bytes >> 20,
            ]
        )
        shutil.rmtree(work)
    header = ("frames", "file, GB", "epoch, s", "nep_train, s", "its MiB a rank")
    programs.print_table((*header, "nep_predict, s", "its MiB a rank"), rows)


if __name__ == "__main__":
    main()
