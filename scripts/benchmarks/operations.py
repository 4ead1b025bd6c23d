"""Counts the useful FLOPs and the bytes of a training step of the default model, for one atom.

A multiply-add is two FLOPs. Padding, shuffles and the optimizer count as nothing. The bytes are
what a GPU kernel must move to or from its memory; the parameters stay in the cache.
"""

import itertools
import math
import re
from collections import Counter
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
BASIS_SEED = 30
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
    angular_slots: dict[int, float]  # by their number of pairs

    @property
    def angular_pairs(self) -> float:
        return sum(size * count for size, count in self.angular_slots.items())


def count_neighbours(frames: list[list[str]], nep_in: str) -> Neighbourhoods:
    given = re.search(r"cutoff +(\S+) +(\S+)", nep_in)
    radial, angular = (float(given[1]), float(given[2])) if given else (8.0, 4.0)
    atoms = pairs = slots = 0
    sizes: Counter[int] = Counter()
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
            atoms, pairs, slots = (
                atoms + 1,
                pairs + len(near),
                slots + len({name for name, _ in near}),
            )
            sizes.update(Counter(name for name, r in near if r < angular).values())
    return Neighbourhoods(
        pairs / atoms, slots / atoms, {n: count / atoms for n, count in sizes.items()}
    )


def cpu_flops(around: Neighbourhoods) -> float:
    """Each slot takes the way, through moments or pair by pair, that has fewer operations."""
    of_pair = PULL_OF_ANGULAR_PAIR + TANGENT_OF_ANGULAR_PAIR + PULL_AND_VIRIAL + PAIR_TANGENT
    more_if_direct = 3 * 2 * FUNCTIONS * HARMONICS + 4 * RADIAL_C
    angular = sum(
        count * (size * of_pair + min(5 * ANGULAR_C, size * more_if_direct))
        for size, count in around.angular_slots.items()
    )
    # A radial pair is visited once for both its atoms, and its slopes are stored.
    radial = around.pairs / 2 * (6 * BASIS + 24 + PAIR_TANGENT) + around.slots * 5 * RADIAL_C
    return FORWARD_OF_ATOM + BACKWARD_OF_ATOM + 2 * NETWORK + angular + radial


def gpu_kernels(around: Neighbourhoods) -> dict[str, tuple[float, float]]:
    """FLOPs and bytes, by kernel. The first two run only for frames that are not cached."""
    pairs, angular_pairs = around.pairs, around.angular_pairs
    angular_slots = sum(around.angular_slots.values())
    of_c = around.slots * RADIAL_C + angular_slots * ANGULAR_C
    basis = 10 + BASIS_SEED + BASIS_WITH_SLOPES
    pair_bytes = 16 * (pairs + around.slots)
    moment_bytes = 4 * BASIS * (around.slots + angular_slots * HARMONICS)
    forward_row = 4 * (2 * DESCRIPTORS + NEURONS + 2 * FUNCTIONS * HARMONICS)
    backward_row = 4 * (DESCRIPTORS + 3 * NEURONS)
    candidates = 2.5**3 / (4 * math.pi / 3) * pairs  # bins of half a cutoff, around a sphere
    return {
        "build_pairs": (8 * candidates, 48 + pair_bytes),
        "build_moments": (
            pairs * basis + angular_pairs * (basis + Y + 2 * BASIS * HARMONICS),
            pair_bytes + moment_bytes,
        ),
        "forward": (
            FORWARD_OF_ATOM
            + 2 * of_c
            + pairs * (basis + 2 * BASIS + PULL_AND_VIRIAL)
            + angular_pairs * (BASIS_SEED + PULL_OF_ANGULAR_PAIR),
            pair_bytes + moment_bytes + forward_row + 64,
        ),
        "frame_losses": (30, 2 * 32 + 16 + 24 + 28),
        "backward": (
            BACKWARD_OF_ATOM
            + 3 * of_c
            + pairs * (basis + 2 * BASIS + PAIR_TANGENT)
            + angular_pairs * (BASIS_SEED + TANGENT_OF_ANGULAR_PAIR),
            pair_bytes + moment_bytes + forward_row + backward_row,
        ),
        "network_gradient": (2 * NETWORK, 4 * DESCRIPTORS + backward_row),
    }
