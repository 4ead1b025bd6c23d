"""The public data sets that the benchmarks use, found in a folder that the caller names."""

import itertools
import math
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Dataset:
    name: str
    train: Path
    test: Path
    default_model: str  # the `type` and `cutoff` lines of nep.in


def read_frames(path: Path) -> list[list[str]]:
    lines = path.read_text().splitlines(keepends=True)
    frames, start = [], 0
    while start < len(lines):
        end = start + 2 + int(lines[start])
        frames.append(lines[start:end])
        start = end
    return frames


def write_frames(path: Path, frames: list[list[str]]) -> Path:
    path.write_text("".join(line for frame in frames for line in frame))
    return path


def atoms_in(frames: list[list[str]]) -> int:
    return sum(len(frame) - 2 for frame in frames)


def sample(path: Path, atoms: int, fewest_frames: int = 32) -> list[list[str]]:
    """Evenly spaced frames."""
    frames = read_frames(path)
    return frames[:: max(1, min(atoms_in(frames) // atoms, len(frames) // fewest_frames))]


def elements_of(frame: list[str]) -> set[str]:
    return {line.split()[0] for line in frame[2:]}


def hold_out_a_tenth(source: Path, train: Path, test: Path) -> None:
    """Every tenth frame goes to the test set, unless that would leave an element untrained."""
    frames = read_frames(source)
    trained = set().union(*(elements_of(f) for i, f in enumerate(frames) if i % 10 != 9))
    with train.open("w") as train_file, test.open("w") as test_file:
        for i, frame in enumerate(frames):
            held_out = i % 10 == 9 and elements_of(frame) <= trained
            (test_file if held_out else train_file).writelines(frame)


def load(data: Path, name: str, work: Path) -> Dataset:
    folder = data / name
    train, test = folder / "train.xyz", folder / "test.xyz"
    if not test.exists():
        work.mkdir(parents=True, exist_ok=True)
        train, test = work / f"{name}-train.xyz", work / f"{name}-test.xyz"
        hold_out_a_tenth(folder / "train.xyz", train, test)
    lines = (folder / "nep.in").read_text().splitlines()
    model = "".join(f"{line}\n" for line in lines if line.startswith(("type", "cutoff")))
    return Dataset(name, train.resolve(), test.resolve(), model)


def write_supercells(source: Path, target: Path, repeats: tuple[int, int, int], count: int) -> Path:
    """Writes `count` frames: supercells of those in `source` in turn, with their exact labels."""
    cells = math.prod(repeats)

    def supercell(frame: list[str]) -> str:
        def numbers(key: str) -> list[float]:
            found = re.search(rf'\b{key}="([^"]*)"|\b{key}=(\S+)', frame[1])
            return [float(x) for x in (found[1] or found[2]).split()] if found else []

        edges = numbers("Lattice")
        lattice = " ".join(f"{x * repeats[i // 3]:.8f}" for i, x in enumerate(edges))
        virial = " ".join(f"{x * cells:.6f}" for x in numbers("virial"))
        lines = [
            f"{cells * (len(frame) - 2)}",
            f'Lattice="{lattice}" energy={numbers("energy")[0] * cells:.6f} virial="{virial}" '
            "Properties=species:S:1:pos:R:3:forces:R:3",
        ]
        atoms = [line.split() for line in frame[2:]]
        for shift in itertools.product(*map(range, repeats)):
            offset = [sum(shift[i] * edges[3 * i + x] for i in range(3)) for x in range(3)]
            for symbol, *values in atoms:
                position = (f"{float(values[x]) + offset[x]:.6f}" for x in range(3))
                lines.append(" ".join([symbol, *position, *values[3:]]))
        return "\n".join(lines) + "\n"

    texts = [supercell(frame) for frame in read_frames(source)[:count]]
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("w") as file:
        file.writelines(itertools.islice(itertools.cycle(texts), count))
    return target
