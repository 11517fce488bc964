"""Build the mof template's parents: square sheets of porphyrins joined by paddlewheels.

    python scripts/build_mof_parents.py catloop/templates/mof/parents.extxyz

They are idealised models with usual bond lengths, and not crystals that anyone has made.
"""

import sys

import numpy as np
from ase import Atoms
from ase.io import write

# A quarter of the ring, with its meso carbon on the x axis: symbol, x, y, z.
PYRROLE = [("C", 2.80, 1.26, 0), ("C", 3.50, 2.53, 0), ("H", 4.57, 2.66, 0)]
RING = [
    ("C", 3.45, 0, 0),
    ("N", 1.44, 1.44, 0),
    *PYRROLE,
    *((s, y, x, z) for s, x, y, z in PYRROLE),
]
TWIST = np.radians(70)
# Each arm's atoms from the meso carbon outward, and where its carboxyl carbon stands.
ARMS = {
    "ethynyl": ([("C", 1.42, 0), ("C", 2.63, 0)], 4.07),
    "butadiynyl": ([("C", 1.42, 0), ("C", 2.64, 0), ("C", 4.0, 0), ("C", 5.22, 0)], 6.66),
    "phenyl": (
        [("C", 1.49, 0), ("C", 4.29, 0)]
        + [
            (symbol, x, side * y)
            for side in (1, -1)
            for symbol, x, y in [
                ("C", 2.19, 1.21),
                ("C", 3.59, 1.21),
                ("H", 1.65, 2.15),
                ("H", 4.13, 2.15),
            ]
        ],
        5.78,
    ),
}


def parent(arm, node):
    atoms, carboxyl = ARMS[arm]
    quarter = [*RING, *((s, 3.45 + x, y * np.cos(TWIST), y * np.sin(TWIST)) for s, x, y in atoms)]
    end = 3.45 + carboxyl
    quarter += [("C", end, 0, 0), ("O", end + 0.58, 0, 1.13), ("O", end + 0.58, 0, -1.13)]
    reach = end + 0.58 + 2.0
    turns = [np.linalg.matrix_power([[0, 1, 0], [-1, 0, 0], [0, 0, 1]], n) for n in range(4)]
    rows = [(s, np.array(at) @ turn) for turn in turns for s, *at in quarter]
    rows += [("Zn", np.zeros(3)), *((node, np.array([reach, 0, z])) for z in (1.35, -1.35))]
    cell = [[reach, reach, 0], [-reach, reach, 0], [0, 0, 7.5]]
    made = Atoms([s for s, _ in rows], [at for _, at in rows], cell=cell, pbc=True)
    made.info["name"] = f"{node}2-{arm}"
    return made


if __name__ == "__main__":
    write(sys.argv[1], [parent(arm, node) for arm in ARMS for node in ("Zn", "Mg")])
