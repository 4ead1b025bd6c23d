"""GPU timings on generated frames: steps, kernels and launch shapes.

Where gpu-model is at hand, its modelled times of an H100 stand beside the measured ones.
NEP_GPU_MODEL names that program, which needs cuobjdump and nvdisasm on PATH.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import datasets
import programs

EXAMPLE = programs.ROOT / "examples/train.xyz"
GPU_MODEL = Path(
    os.environ.get("NEP_GPU_MODEL", programs.ROOT.parent / "shared/tools/gpu-model/gpu-model")
)
# Not programs.BIN, which is the stand-in's in a rehearsal.
COMPILED_TRAINER = Path(os.environ.get("NEP_BUILD", programs.ROOT / "build")) / "bin/nep_train"
MOST_MODELLED_ATOMS = 10_000  # in a step; the model interprets every instruction

MODEL = "type 2 Si C\ncutoff 5 4\n"
NEP89_SIZES = "cutoff 5 4\nn_max 4 4\nbasis_size 8 8\nl_max 4 2 1\nneuron 80\n"
ELEMENTS = """H Li Be B C N O F Na Mg Al Si P S Cl K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Br
    Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er
    Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Ac Th Pa U Np Pu"""
SWEEP = {"NEP_CUDA_BLOCKS_PER_SM": (4, 8, 32), "NEP_CUDA_UPDATE_WARPS": (4, 8)}


@dataclass(frozen=True)
class Case:
    name: str
    frames: Path
    model: str
    batch: int
    epochs: int
    variables: dict[str, str] = field(default_factory=dict)

    def nep_in(self) -> str:
        return f"{self.model}batch {self.batch}\nepoch {self.epochs}\n"

    def step_atoms(self) -> int:
        with self.frames.open() as file:
            return self.batch * int(file.readline())


def measured(case: Case, work: Path, **variables: str) -> dict[str, Any]:
    """summary.json, with µs a step by phase as `us`, and nep.txt as `model`."""
    with patch.dict(os.environ, {**case.variables, **variables}):
        summary = programs.train(work / "gpu", case.nep_in(), case.frames, "--device", "cuda")
    steps = case.epochs * -(-summary["errors"]["train"]["frames"] // case.batch)
    return {
        **summary,
        "us": {phase: 1e6 * seconds / steps for phase, seconds in summary["seconds"].items()},
        "model": (work / "gpu/nep.txt").read_bytes(),
    }


def has_gpu_model() -> bool:
    if not (GPU_MODEL.exists() and shutil.which("cuobjdump") and shutil.which("nvdisasm")):
        return False
    listed = subprocess.run(["cuobjdump", "--list-elf", COMPILED_TRAINER], capture_output=True)
    return b"sm_90" in listed.stdout


def modelled(case: Case, work: Path) -> dict[str, float]:
    """µs by phase, for the fourth step, which is the first with no refresh of SOAP's bases."""
    if case.step_atoms() > MOST_MODELLED_ATOMS or case.variables or not has_gpu_model():
        return {}
    frames = datasets.read_frames(case.frames)[: max(case.batch, 4)]
    nep_in, report = work / "modelled.in", work / "modelled.json"
    nep_in.write_text(replace(case, epochs=4).nep_in())
    command: list[programs.Word] = [GPU_MODEL, "--graphs-only", "--sample", "4", "--json", report]
    command += ["--stop-after", "4", "--", COMPILED_TRAINER, nep_in]
    command += [datasets.write_frames(work / "modelled.xyz", frames), "--device", "cuda"]
    result = subprocess.run(
        [*command, "-o", work / "modelled", "--fresh"], capture_output=True, text=True
    )
    if result.returncode != 0:  # the measurements are still worth having
        print(f"gpu-model failed on {case.name}: {result.stderr[-300:]}")
        return {}
    counted = json.loads(report.read_text())
    times = {"training": counted["graph_launches"][-1]["modelled_us"]}
    for kernel in counted["kernels"]:
        name = kernel["name"].split("_kernel")[0].replace("moments", "moment_tangents")
        times[f"kernel {name}"] = kernel["modelled_us_min"]
    return times


def print_steps_and_kernels(cases: list[Case], by_kernel: list[Case], work: Path) -> None:
    runs = [(case, measured(case, work), modelled(case, work)) for case in cases]
    print(runs[0][1]["devices"][0])
    programs.print_table(
        ("model", "atoms a step", "M atom-steps/s", "µs a step, measured", "modelled, H100"),
        [
            [
                case.name,
                case.step_atoms(),
                run["atom_steps_per_second"] / 1e6,
                run["us"]["training"],
                model.get("training", ""),
            ]
            for case, run, model in runs
        ],
    )
    for case, _, model in runs:
        if case in by_kernel:
            times = measured(case, work, NEP_CUDA_TIME_KERNELS="1")["us"]
            header = f"kernels of {case.name}, {case.step_atoms():,} atoms"
            programs.print_table(
                (header, "µs, measured with the launch and the wait", "modelled, without"),
                [
                    [phase.removeprefix("kernel "), us, model.get(phase, "")]
                    for phase, us in times.items()
                    if phase.startswith("kernel ")
                ],
            )


def sweep_launch_shapes(cases: list[Case], work: Path) -> bool:
    """Returns whether every shape has trained the same models."""
    shapes = [{}, *({name: str(value)} for name, values in SWEEP.items() for value in values)]
    runs = [[measured(case, work, **shape) for case in cases] for shape in shapes]
    same = [all(a["model"] == b["model"] for a, b in zip(row, runs[0])) for row in runs]
    programs.print_table(
        ("launch shape", *(f"µs at {case.step_atoms():,} atoms" for case in cases), "model"),
        [
            [
                " ".join(map("=".join, shape.items())) or "usual",
                *(run["us"]["training"] for run in row),
                "the same" if is_same else "DIFFERENT",
            ]
            for shape, row, is_same in zip(shapes, runs, same)
        ],
    )
    return all(same)


def print_prediction(model: Path, frames: Path, work: Path) -> None:
    run = programs.run("nep_predict", model, frames, "-o", work / "prediction", "--device", "cuda")
    megabytes = frames.stat().st_size / 1e6
    programs.print_table(
        ("nep_predict, MB", "seconds", "MB/s"), [[megabytes, run.seconds, megabytes / run.seconds]]
    )


def many_elements(path: Path, elements: list[str], count: int, epochs: int) -> Case:
    """Each frame holds three of the elements. Its labels no longer fit, which costs no time."""
    choices = random.Random(1)
    frames = datasets.read_frames(datasets.write_supercells(EXAMPLE, path, (1, 1, 1), count))
    for number, frame in enumerate(frames):
        present = [elements[number % len(elements)], *choices.sample(elements, 2)]
        frame[2:] = [f"{present[i % 3]} {row.split(' ', 1)[1]}" for i, row in enumerate(frame[2:])]
    model = f"type {len(elements)} {' '.join(elements)}\n{NEP89_SIZES}"
    name = f"{len(elements)} elements"
    return Case(name, datasets.write_frames(path, frames), model, count, epochs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--tiny", action="store_true", help="only to rehearse this script")
    args = parser.parse_args()
    work, tiny = args.work, args.tiny
    repeats, count = ((1, 1, 1), 4) if tiny else ((4, 4, 2), 1024)
    frames = datasets.write_supercells(EXAMPLE, work / "frames.xyz", repeats, count)

    small, middle, large = (
        Case("default", frames, MODEL, batch, 1 if tiny else min(200, 5 * batch))
        for batch in ((1, 2, 4) if tiny else (1, 32, 1024))
    )
    elements = ELEMENTS.split()
    many = many_elements(
        work / "many.xyz", *((elements[:7], 7, 1) if tiny else (elements, 660, 500))
    )
    rebuilt = replace(large, name="default, rebuilt", variables={"NEP_CUDA_REBUILD": "1"})
    others = [
        replace(middle, name="l_max 8", model=f"{MODEL}l_max 8 2 0\n"),
        replace(middle, name="AdamW", model=f"{MODEL}optimizer adamw\n"),
    ]
    cases = [small, middle, large, rebuilt, *others, many]
    print_steps_and_kernels(cases, [small, middle, rebuilt, many], work)
    shapes_agree = sweep_launch_shapes([small, large], work)
    pool = datasets.write_supercells(EXAMPLE, work / "large.xyz", repeats, 10 * count)
    print_prediction(work / "gpu/nep.txt", pool, work)
    if not shapes_agree:
        sys.exit("The launch shape has changed the model's bits.")


if __name__ == "__main__":
    main()
