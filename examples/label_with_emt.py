#!/usr/bin/env python3
"""Labels frames with ASE's EMT, as a stand-in for DFT. usage: label_with_emt.py IN.xyz OUT.xyz"""

import sys

from ase.calculators.emt import EMT
from ase.io import read, write

frames = read(sys.argv[1], ":")
for atoms in frames:
    atoms.calc = EMT()
    atoms.get_forces()
    atoms.get_stress()
write(sys.argv[2], frames, format="extxyz")
