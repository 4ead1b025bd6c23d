"""Checks trained models in calorine, which runs NEP_CPU: their predictions, and 20 ps of NVE."""

import argparse
from pathlib import Path

import ase.io
import datasets
import numpy as np
import programs
from ase import units
from ase.md.velocitydistribution import thermalize_momenta
from ase.md.verlet import VelocityVerlet
from calorine.calculators import CPUNEP
from calorine.nep import read_loss, read_structures

PICOSECONDS = 20
RUNS = {"PbTe-325": (4.0, 600), "acac": (0.25, 300)}  # time step in fs, and kelvins


def largest_differences(folder: Path) -> list[float]:
    """Between the .out files, as calorine reads them, and its own predictions."""
    assert len(read_loss(str(folder / "loss.out"))) > 0
    energy = force = 0.0
    for atoms in read_structures(str(folder))[1][::10]:
        atoms.pbc = True
        atoms.calc = CPUNEP(str(folder / "nep.txt"))
        per_atom = atoms.get_potential_energy() / len(atoms)
        energy = max(energy, abs(per_atom - atoms.info["energy_predicted"][0]))
        force = max(force, np.abs(atoms.get_forces() - atoms.arrays["force_predicted"]).max())
    return [float(energy), float(force)]


def run_nve(model: Path, frames: Path, step_fs: float, kelvins: float) -> list[float]:
    atoms = ase.io.read(frames, 0)
    atoms.pbc = True
    atoms.calc = CPUNEP(str(model))
    thermalize_momenta(atoms, temperature_K=kelvins, rng=np.random.default_rng(1))
    dynamics = VelocityVerlet(atoms, step_fs * units.fs)
    samples = []
    for _ in range(200):
        dynamics.run(round(1000 * PICOSECONDS / step_fs / 200))
        shortest = np.sort(atoms.get_distances(0, range(len(atoms)), mic=True))[1]
        samples.append(
            (1000 * atoms.get_total_energy() / len(atoms), atoms.get_temperature(), shortest)
        )
    energies, temperatures, distances = np.array(samples).T
    drift = energies[-20:].mean() - energies[:20].mean()
    return [float(x) for x in (drift, np.ptp(energies), temperatures.mean(), distances.min())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("work", type=Path)
    args = parser.parse_args()

    rows: list[list[object]] = []
    for name, (step_fs, kelvins) in RUNS.items():
        dataset, folder = datasets.load(args.data, name, args.work), args.work / "dynamics"
        programs.train(folder, dataset.default_model, dataset.train)
        nve = run_nve(folder / "nep.txt", dataset.test, step_fs, kelvins)
        rows.append([name, largest_differences(folder), step_fs, *nve])
    header = ("set", "differs from calorine by, eV/atom and eV/Å", "step, fs", "drift, meV/atom")
    programs.print_table((*header, "range, meV/atom", "mean K", "atom 1's nearest, Å"), rows)


if __name__ == "__main__":
    main()
