"""Counts the useful FLOPs of a training step of the default model, for one atom.

A multiply-add is two FLOPs. Padding, shuffles and the optimizer count as nothing.
"""

import itertools
import math
import re
import statistics
from dataclasses import dataclass

FUNCTIONS = BASIS = 7
HARMONICS = 24
DESCRIPTORS = 42
NEURONS = 30

# One product each.
NETWORK = 2 * DESCRIPTORS * NEURONS
RADIAL_C = 2 * FUNCTIONS * BASIS
ANGULAR_C = RADIAL_C * HARMONICS
# Of the formulas in kernels/math, for one pair, one n or one neuron.
BASIS_WITH_SLOPES = 8 * BASIS + 6
Y = 40
Y_WITH_TANGENTS = 3 * Y + 15
Y_GRADIENT = 110
PULL_AND_VIRIAL = 35
PAIR_TANGENT = 20
INVARIANTS = 3 * HARMONICS + 25
INVARIANTS_ADJOINT = 2 * HARMONICS + 50
ACTIVATION = 26
NEURON_GRADIENT = 14

FORWARD_OF_ATOM = 2 * NETWORK + NEURONS * ACTIVATION + FUNCTIONS * (INVARIANTS + INVARIANTS_ADJOINT)
BACKWARD_OF_ATOM = (
    2 * NETWORK + NEURONS * NEURON_GRADIENT + 2 * FUNCTIONS * (INVARIANTS + INVARIANTS_ADJOINT)
)
PULL_OF_ANGULAR_PAIR = BASIS_WITH_SLOPES + Y + 4 * BASIS * HARMONICS + 2 * BASIS + Y_GRADIENT
TANGENT_OF_ANGULAR_PAIR = BASIS_WITH_SLOPES + Y_WITH_TANGENTS + 4 * BASIS * HARMONICS


@dataclass
class Neighbourhoods:
    """Means for one atom. A slot is its neighbours of one element."""

    pairs: float
    slots: float
    angular_pairs: float
    angular_slots: float


def count_neighbours(frames: list[list[str]], nep_in: str) -> Neighbourhoods:
    given = re.search(r"cutoff +(\S+) +(\S+)", nep_in)
    radial, angular = (float(given[1]), float(given[2])) if given else (8.0, 4.0)
    counts = []
    for frame in frames:
        numbers = [float(x) for x in re.findall(r'Lattice="([^"]*)"', frame[1])[0].split()]
        edges = [numbers[0:3], numbers[3:6], numbers[6:9]]
        rows = [(row[0], [float(x) for x in row[1:4]]) for row in map(str.split, frame[2:])]
        reach = (
            [] if 'pbc="F' in frame[1] else [1 + int(1.5 * radial / math.hypot(*e)) for e in edges]
        )
        shifts = [
            [sum(n * edge[x] for n, edge in zip(shift, edges)) for x in range(3)]
            for shift in itertools.product(*(range(-n, n + 1) for n in reach))
        ]
        images = [
            (name, [a + b for a, b in zip(at, shift)]) for name, at in rows for shift in shifts
        ]
        for _, centre in rows:
            near = [(name, r) for name, at in images if 0 < (r := math.dist(at, centre)) < radial]
            radials = [name for name, _ in near]
            angulars = [name for name, r in near if r < angular]
            counts.append((len(radials), len(set(radials)), len(angulars), len(set(angulars))))
    return Neighbourhoods(*map(statistics.fmean, zip(*counts)))


def cpu_flops(around: Neighbourhoods) -> float:
    """Forces visit a pair once for both its atoms, and so do the radial tangents."""
    pull = PULL_OF_ANGULAR_PAIR + BASIS * HARMONICS + PULL_AND_VIRIAL
    angular = around.angular_pairs * (pull / 2 + TANGENT_OF_ANGULAR_PAIR + PAIR_TANGENT)
    radial = around.pairs / 2 * (6 * BASIS + 24 + PAIR_TANGENT)  # with stored slopes
    with_c = 5 * (around.slots * RADIAL_C + around.angular_slots * ANGULAR_C)
    return FORWARD_OF_ATOM + BACKWARD_OF_ATOM + 2 * NETWORK + angular + radial + with_c
