"""Times one job of neppo or calorine, and prints the seconds. Each runs in a process of its own."""

import sys
import time

import ase.io


def calorine_seconds(model: str, frames: str) -> float:
    """Only the computation: reading the file and the model are left out."""
    from calorine.calculators import CPUNEP

    calculator = CPUNEP(model)
    structures = ase.io.read(frames, ":")
    seconds = 0.0
    for atoms in structures:
        atoms.pbc = True
        calculator.set_atoms(atoms)
        calculator.calculate(atoms, ["energy"])
        start = time.perf_counter()
        calculator.nepy.get_potential_forces_and_virials()
        seconds += time.perf_counter() - start
    return seconds


def neppo_epoch_seconds(folder: str, device: str) -> float:
    """FOLDER holds a GPUMD nep.in and train.xyz. The first epoch warms up; the next is timed."""
    import torch
    from neppo import nep_in, trainer

    torch.set_num_threads(1)
    train = trainer.Trainer.train
    seconds = []

    def timed(self: trainer.Trainer, *_: object, **__: object) -> None:
        for epochs in (1, 1, 2):
            start = time.perf_counter()
            train(self, epochs=epochs, report_interval=10**9)
            if device == "cuda":
                torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start)

    trainer.Trainer.train = timed
    nep_in.run(folder, device=device)
    return seconds[2] - seconds[1]  # which cancels the evaluation at the end of each call


if __name__ == "__main__":
    job = calorine_seconds if sys.argv[1] == "calorine" else neppo_epoch_seconds
    print(job(*sys.argv[2:]))
