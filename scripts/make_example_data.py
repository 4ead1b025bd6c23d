"""Label the example frames with GPAW: `/usr/bin/python3 scripts/make_example_data.py examples`.

Needs Debian's gpaw and gpaw-data. The frames are cubic SiC cells of 8 atoms, strained and
rattled from a fixed seed; every fifth goes to the test set. It takes some minutes on one core.
"""

import argparse
from pathlib import Path

import ase.io
import numpy as np
from ase import Atoms
from ase.build import bulk
from gpaw import GPAW, PW

FRAMES = 80


def distorted_cell(random: np.random.Generator) -> Atoms:
    atoms = bulk("SiC", "zincblende", a=4.38, cubic=True)
    strain = random.uniform(-0.03, 0.03, (3, 3))
    deformation = np.eye(3) * random.uniform(0.98, 1.02) + (strain + strain.T) / 2
    atoms.set_cell(atoms.cell @ deformation, scale_atoms=True)
    atoms.positions += random.normal(0, random.uniform(0.02, 0.12), atoms.positions.shape)
    return atoms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    random = np.random.default_rng(1)
    with (folder / "train.xyz").open("w") as train, (folder / "test.xyz").open("w") as test:
        for index in range(FRAMES):
            atoms = distorted_cell(random)
            atoms.calc = GPAW(mode=PW(400), xc="PBE", kpts=(2, 2, 2), symmetry="off", txt=None)
            labelled = Atoms(atoms.symbols, atoms.positions, cell=atoms.cell, pbc=True)
            labelled.arrays["forces"] = atoms.get_forces()
            labelled.info["energy"] = atoms.get_potential_energy()
            labelled.info["virial"] = -atoms.get_stress(voigt=False) * atoms.get_volume()
            out = test if index % 5 == 4 else train
            ase.io.write(out, labelled, format="extxyz")
            out.flush()


if __name__ == "__main__":
    main()
