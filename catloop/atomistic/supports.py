"""Turn a structure into a support: a cluster, or a slab that lies in the xy plane."""

import numpy as np

from catloop.atomistic.structure import Structure

LAYER_GAP = 0.5  # Å of height between two layers, at least
LEAST_VACUUM = 5.0  # Å, for a structure to count as a slab
CUT_VACUUM = 15  # Å, over a slab that is cut from a crystal


def as_support(structure: Structure) -> Structure:
    """Give a cluster as it is, or a slab in one piece that rests on z = 0 and repeats in xy."""
    if not structure.periodic.any():
        return structure.changed(cell=np.zeros((3, 3)))
    if not structure.periodic[:2].all():
        raise ValueError("must repeat along its first two cell vectors.")
    slab = _laid_flat(structure)
    if slab.periodic[2]:
        slab = _in_one_piece(slab)
    positions = slab.positions.copy()
    positions[:, 2] -= positions[:, 2].min()
    cell = slab.cell.copy()
    cell[2] = 0
    cell[:, 2] = 0
    return slab.changed(positions=positions, cell=cell, periodic=np.array([True, True, False]))


def _laid_flat(slab: Structure) -> Structure:
    """Turn the first vector along x, the second into the xy plane, and the third upwards."""
    a, b, c = slab.cell
    normal = np.cross(a, b) / np.linalg.norm(np.cross(a, b))
    if normal @ c < 0:
        normal = -normal
    along = a / np.linalg.norm(a)
    return slab.turned(np.array([along, np.cross(normal, along), normal]))


def _in_one_piece(slab: Structure) -> Structure:
    """Move atoms by the third vector, so that the widest gap, the vacuum, lies above them all."""
    third = slab.cell[2]
    cell_height = third[2]
    positions = slab.positions - np.floor(slab.positions[:, 2:] / cell_height) * third
    heights = np.sort(positions[:, 2])
    gaps_above = np.diff(heights, append=heights[0] + cell_height)
    if gaps_above.max() < LEAST_VACUUM:
        raise ValueError("has no vacuum along its third vector. To cut a slab, give `miller`.")
    surface = heights[gaps_above.argmax()]
    positions[positions[:, 2] > surface] -= third
    return slab.changed(positions=positions)


def cut_slab(
    bulk: Structure, miller: tuple[int, int, int], thickness: float, repeat: tuple[int, int]
) -> Structure:
    """Cut a slab of at least `thickness` Å, and repeat it in its plane.

    Of pymatgen's terminations it takes the first that is symmetric, or else the first of all.
    """
    from pymatgen.core.structure import Structure as Crystal
    from pymatgen.core.surface import SlabGenerator

    if not bulk.periodic.all() or not any(miller):
        raise ValueError("needs a bulk crystal, and a Miller index that is not zero, to be cut.")
    crystal = Crystal(bulk.cell, bulk.numbers.tolist(), bulk.positions, coords_are_cartesian=True)
    slabs = SlabGenerator(crystal, miller, thickness, CUT_VACUUM, lll_reduce=True).get_slabs()
    termination = max(slabs, key=lambda slab: slab.is_symmetric())
    slab = termination * (*repeat, 1)
    return Structure.of(slab.atomic_numbers, slab.cart_coords, slab.lattice.matrix, name=bulk.name)


def with_fixed_layers(slab: Structure, layers: float) -> Structure:
    """Fix so many layers from the bottom, or all for infinity. Fixed atoms stay so."""
    heights = np.sort(slab.positions[:, 2])
    layer_bottoms = heights[np.diff(heights, prepend=-np.inf) > LAYER_GAP]
    lowest_free = layer_bottoms[int(layers)] if layers < len(layer_bottoms) else np.inf
    return slab.changed(fixed=slab.fixed | (slab.positions[:, 2] < lowest_free))
