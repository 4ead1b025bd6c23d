"""Plants faults in the public sets, and shows which of them nep_train names."""

import argparse
import random
import re
from collections.abc import Callable
from pathlib import Path

import datasets
import programs

SETS = ("Si", "acac", "MoSi2N4", "PbTe-325", "NbMoTaW", "MPtrj-1k")
Frame = list[str]


def with_header_value(frame: Frame, key: str, change: Callable[[float], float]) -> Frame:
    def replace(found: re.Match[str]) -> str:
        numbers = (f"{change(float(x)):.8f}" for x in found[2].strip('"').split())
        return f'{found[1]}="{" ".join(numbers)}"'

    header = re.sub(rf'\b({key})=("[^"]*"|\S+)', replace, frame[1], flags=re.IGNORECASE)
    return [frame[0], header, *frame[2:]]


def negate_forces(frame: Frame) -> Frame:
    rows = (line.split() for line in frame[2:])
    return frame[:2] + [
        " ".join([*row[:4], *(str(-float(x)) for x in row[4:7]), *row[7:]]) + "\n" for row in rows
    ]


def shift_energy(frame: Frame, per_atom: float = 0.3) -> Frame:
    return with_header_value(frame, "energy", lambda energy: energy + per_atom * (len(frame) - 2))


def flip_virial(frame: Frame) -> Frame:
    return with_header_value(frame, "virial|stress", lambda x: -x)


def size_of_forces(frame: Frame) -> float:
    return sum(abs(float(x)) for line in frame[2:] for x in line.split()[4:7]) / (len(frame) - 2)


def size_of_virial(frame: Frame) -> float:
    found = re.search(r'\b(virial|stress)="([^"]*)"', frame[1], re.IGNORECASE)
    atoms = len(frame) - 2 if found and found[1].lower() == "virial" else 1
    return sum(abs(float(x)) for x in found[2].split()) / atoms if found else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("work", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    rows: list[list[object]] = []
    for name in SETS:
        dataset = datasets.load(args.data, name, args.work)

        def run(
            frames: list[Frame], nep_in: str = dataset.default_model
        ) -> tuple[list[str], float]:
            path = datasets.write_frames(args.work / "planted.xyz", frames)
            summary = programs.train(args.work / "faults", nep_in, path)
            seconds = summary["seconds"]
            lines = [line for line in summary["log"].splitlines() if "planted.xyz: " in line]
            return lines, 100 * (seconds["audit"] + seconds["report"]) / seconds["total"]

        clean = datasets.read_frames(dataset.train)
        clean_lines, share = run(clean)

        # A sign can be told only where the label is not near zero, so those faults go into frames
        # from the upper half.
        def draw(size_of: Callable[[Frame], float], frames: list[Frame] = clean) -> list[int]:
            order = [i for _, i in sorted((size_of(frame), i) for i, frame in enumerate(frames))]
            return random.Random(args.seed).sample(order[len(order) // 2 :], 4)

        negated, shifted, copied = draw(size_of_forces)[:3]
        flipped = next(i for i in draw(size_of_virial) if i not in (negated, shifted, copied))
        frames = [*clean, shift_energy(clean[copied], 0.02)]
        frames[negated] = negate_forces(clean[negated])
        frames[shifted] = shift_energy(clean[shifted])
        frames[flipped] = flip_virial(clean[flipped])
        lines = run(frames)[0]

        def named(words: str, frame: int, lines: list[str] = lines) -> str:
            found = any(re.search(rf"({words}).*frame {frame + 1} \(", line) for line in lines)
            return "named" if found else "missed"

        row: list[object] = [name, sum(line.startswith("warning") for line in clean_lines), share]
        row += [
            named("negated", negated),
            named("shifted|outlying energy", shifted),
            named("duplicate", len(clean)),
        ]
        if size_of_virial(clean[flipped]) > 0:
            everywhere = any(
                "labels have a flipped sign" in line
                for line in run([flip_virial(frame) for frame in clean])[0]
            )
            row += [named("flipped", flipped), "named" if everywhere else "missed"]
        rows.append([*row, "no virials", "no virials"][:8])
    header = (
        "set",
        "warnings if clean",
        "audit and report, % of the run",
        "negated forces",
        "energy + 0.3 eV/atom",
        "a duplicate",
        "a flipped virial",
        "all virials flipped",
    )
    programs.print_table(header, rows)


if __name__ == "__main__":
    main()
