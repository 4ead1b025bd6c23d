"""Runs the built programs in a scratch folder. NEP_BUILD names the build folder."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NEP_BUILD", ROOT / "build")).resolve()
CASES = ROOT / "tests/data/input-cases"
REFERENCE = ROOT / "tests/data/reference"
EXAMPLE = ROOT / "examples"
PUBLIC_DATA = ROOT.parent / "shared/data"
SKIPPED = 77
STOPPED_EARLY = 75

SMALL_MODEL = "type 2 Si C\ncutoff 4 3\nn_max 2 2\nbasis_size 3 3\nl_max 2 2 0\nneuron 6\n"

# Root, more ranks than cores, and no time lost on networks that one machine does not need.
MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_osc": "^ucx",
    "OMPI_MCA_memory": "^patcher",  # it would overwrite AddressSanitizer's own hooks
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}


def table(path):
    rows = [line.split() for line in Path(path).read_text().splitlines()]
    return [[float(word) for word in row] for row in rows if row and row[0] != "#"]


def tsv(path):
    header, *rows = (line.split("\t") for line in Path(path).read_text().splitlines())
    assert all(len(row) == len(header) for row in rows)
    return [dict(zip(header, row)) for row in rows]


def rattled(frame, distance, random):
    """Without labels."""
    rows = [line.split() for line in frame[2:]]
    moved = [
        [row[0], *(f"{float(x) + random.uniform(-distance, distance):.8f}" for x in row[1:4])]
        for row in rows
    ]
    return [
        frame[0],
        re.search(r'Lattice="[^"]*"', frame[1])[0] + "\n",
        *(" ".join(row) + "\n" for row in moved),
    ]


def with_labels_changed(frame, energy=0.0, force_factor=1.0):
    comment = re.sub(r"energy=(\S+)", lambda m: f"energy={float(m[1]) + energy!r}", frame[1])
    atoms = [line.split() for line in frame[2:]]
    scaled = [a[:4] + [repr(float(f) * force_factor) for f in a[4:]] for a in atoms]
    return [frame[0], comment, *(" ".join(atom) + "\n" for atom in scaled)]


def with_virial_scaled(frame, factor):
    def scaled(found):
        return 'virial="' + " ".join(repr(float(x) * factor) for x in found[1].split()) + '"'

    return [frame[0], re.sub(r'virial="([^"]*)"', scaled, frame[1]), *frame[2:]]


def largest_difference(a, b, columns=slice(None)):
    assert len(a) == len(b) > 0
    differences = [abs(x - y) for p, q in zip(a, b) for x, y in zip(p[columns], q[columns])]
    assert all(d == d for d in differences), "a value is NaN"
    return max(differences)


def frames_of(path):
    lines = Path(path).read_text().splitlines(keepends=True)
    frames = []
    while lines:
        size = int(lines[0]) + 2
        frames.append(lines[:size])
        lines = lines[size:]
    return frames


def has_gpu():
    with tempfile.TemporaryDirectory() as folder:
        case = REFERENCE / "smallest"
        command = [BUILD / "bin/nep_predict", case / "nep.txt", case / "frames.xyz", "-o", folder]
        return b": GPU " in subprocess.run(command, capture_output=True, check=False).stdout


def rank_processes(mpirun):
    """The ids of mpirun's children, by rank."""
    ids = {}
    for children in Path(f"/proc/{mpirun.pid}/task").glob("*/children"):
        for child in children.read_text().split():
            variables = Path(f"/proc/{child}/environ").read_bytes()
            ids[int(variables.split(b"OMPI_COMM_WORLD_RANK=")[1].split(b"\0")[0])] = int(child)
    return ids


class ProgramTest(unittest.TestCase):
    programs = BUILD / "bin"
    device = "cpu"
    environment = None

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="nep-test-"))
        self.addCleanup(shutil.rmtree, self.folder)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def write_frames(self, name, frames):
        return self.write(name, "".join(line for frame in frames for line in frame))

    def read(self, name):
        return (self.folder / name).read_bytes()

    def summary(self, folder="output"):
        return json.loads(self.read(f"{folder}/summary.json"))

    def rmse(self, folder="output", quantity="force", part="test"):
        return self.summary(folder)["errors"][part][quantity]["rmse"]

    def launcher(self, ranks):
        return [os.environ.get("NEP_MPIRUN", "mpirun"), "-np", str(ranks)] if ranks > 1 else []

    def start(self, program, *arguments, ranks=1, env=None, **options):
        arguments = [str(argument) for argument in arguments]
        for option, value in (("--device", self.device), ("--threads", "1")):
            if option not in arguments:
                arguments += [option, value]
        process = subprocess.Popen(
            [*self.launcher(ranks), self.programs / program, *arguments],
            cwd=self.folder,
            env={**os.environ, **MPI_ENVIRONMENT, **(self.environment or {}), **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            **options,
        )
        self.addCleanup(process.stdout.close)
        self.addCleanup(process.wait)
        self.addCleanup(process.terminate)
        return process

    def finish(self, process, status=0):
        output = process.communicate(timeout=400)[0]
        self.assertEqual(process.returncode, status, output)
        return output

    def run_program(self, *arguments, status=0, **options):
        return self.finish(self.start(*arguments, **options), status)

    def start_training(self, settings, *arguments, frames=EXAMPLE / "train.xyz", **options):
        nep_in = self.write("nep.in", SMALL_MODEL + settings)
        return self.start("nep_train", nep_in, frames, *arguments, **options)

    def train(self, *arguments, status=0, **options):
        return self.finish(self.start_training(*arguments, **options), status)

    def wait_until(self, condition, process):
        deadline = time.monotonic() + 120
        while not condition():
            self.assertIsNone(process.poll(), "the program ended too soon")
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.005)

    def assert_one_error(self, output, *parts):
        self.assertEqual(output.count("error: "), 1, output)
        for part in parts:
            self.assertIn(part, output[output.index("error: ") :])

    def assert_same_files(self, first, second, names=("nep.txt", "loss.out")):
        for name in names:
            self.assertTrue(self.read(f"{first}/{name}") == self.read(f"{second}/{name}"), name)


def main(skip_reason=None):
    if skip_reason:
        print(f"skipped: {skip_reason}")
        sys.exit(SKIPPED)
    unittest.main(verbosity=2)
