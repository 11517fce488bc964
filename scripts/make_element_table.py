# /// script
# requires-python = ">=3.11"
# dependencies = ["mendeleev==1.4.0", "matminer==0.10.1", "pymatgen", "scikit-learn"]
# ///
"""Write the tables of H to Pu in catloop/features: 58 properties under XenonPy's names, and
the periodic-table and pymatgen descriptor sets.

matminer needs pandas 2, so run this in an environment of its own:
`uv run --no-project scripts/make_element_table.py`.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matminer.utils.data import MagpieData
from mendeleev.fetch import fetch_table
from pymatgen.core import Element
from sklearn.impute import KNNImputer

FOLDER = Path(__file__).parents[1] / "catloop" / "chemistry"
LAST_ATOMIC_NUMBER = 94

# Each property takes its first source that has a value; "* n" converts the unit.
SOURCES = {
    "atomic_number": "mendeleev.atomic_number",
    "atomic_radius": "mendeleev.metallic_radius_c12, magpie.MiracleRadius, mendeleev.atomic_radius",
    "atomic_radius_rahm": "mendeleev.atomic_radius_rahm",
    "atomic_volume": "mendeleev.atomic_volume",
    "atomic_weight": "mendeleev.atomic_weight",
    "boiling_point": "magpie.BoilingT",
    "bulk_modulus": "pymatgen.bulk_modulus",
    "c6_gb": "mendeleev.c6_gb",
    "covalent_radius_cordero": "mendeleev.covalent_radius_cordero",
    "covalent_radius_pyykko": "mendeleev.covalent_radius_pyykko",
    "covalent_radius_pyykko_double": "mendeleev.covalent_radius_pyykko_double",
    "covalent_radius_pyykko_triple": "mendeleev.covalent_radius_pyykko_triple",
    "covalent_radius_slater": "mendeleev.atomic_radius",
    "density": "mendeleev.density",
    "dipole_polarizability": "mendeleev.dipole_polarizability",
    "electron_negativity": "pymatgen.X",
    "electron_affinity": "mendeleev.electron_affinity, pymatgen.electron_affinity",
    "en_allen": "mendeleev.en_allen, magpie.AllenElectronegativity * 5.91",
    "en_ghosh": "mendeleev.en_ghosh",
    "en_pauling": "mendeleev.en_pauling, pymatgen.X",
    "first_ion_en": "pymatgen.ionization_energy",
    "fusion_enthalpy": "magpie.FusionEnthalpy",
    "gs_bandgap": "magpie.GSbandgap",
    "gs_energy": "magpie.GSenergy_pa",
    "gs_est_bcc_latcnt": "magpie.GSestBCClatcnt",
    "gs_est_fcc_latcnt": "magpie.GSestFCClatcnt",
    "gs_mag_moment": "magpie.GSmagmom",
    "gs_volume_per": "magpie.GSvolume_pa",
    "hhi_p": "magpie.HHIp",
    "hhi_r": "magpie.HHIr",
    "heat_capacity_mass": "magpie.HeatCapacityMass",
    "heat_capacity_molar": "magpie.HeatCapacityMolar",
    "icsd_volume": "magpie.ICSDVolume",
    "evaporation_heat": "mendeleev.evaporation_heat, magpie.HeatVaporization",
    "heat_of_formation": "mendeleev.heat_of_formation",
    "lattice_constant": "mendeleev.lattice_constant",
    "mendeleev_number": "pymatgen.mendeleev_no",
    "melting_point": "pymatgen.melting_point",
    "molar_volume": "pymatgen.molar_volume",
    "num_unfilled": "magpie.NUnfilled",
    "num_valance": "magpie.NValence",  # XenonPy's spelling
    "num_d_unfilled": "magpie.NdUnfilled",
    "num_d_valence": "magpie.NdValence",
    "num_f_unfilled": "magpie.NfUnfilled",
    "num_f_valence": "magpie.NfValence",
    "num_p_unfilled": "magpie.NpUnfilled",
    "num_p_valence": "magpie.NpValence",
    "num_s_unfilled": "magpie.NsUnfilled",
    "num_s_valence": "magpie.NsValence",
    "period": "mendeleev.period",
    "specific_heat": "mendeleev.specific_heat_capacity",
    "thermal_conductivity": "pymatgen.thermal_conductivity",
    "vdw_radius": "mendeleev.vdw_radius",
    "vdw_radius_alvarez": "mendeleev.vdw_radius_alvarez",
    "vdw_radius_mm3": "mendeleev.vdw_radius_mm3",
    "vdw_radius_uff": "mendeleev.vdw_radius_uff",
    "sound_velocity": "pymatgen.velocity_of_sound",
    "Polarizability": "magpie.Polarizability",
}
PERIODIC = {
    "atomic_mass": "mendeleev.atomic_weight",
    "electrons": "mendeleev.atomic_number",
    "outer_electrons": "mendeleev.outer_electrons",
    "atomic_radius": "mendeleev.atomic_radius",
    "ionic_radius": "pymatgen.average_ionic_radius",
    "ionization_energy": "pymatgen.ionization_energy",
    "electronegativity": "mendeleev.en_pauling",
    "work_function": "mendeleev.en_miedema",  # Miedema's adjusted work function
    "surface_energy": "mendeleev.surface_energy",
}
PYMATGEN = {
    name: f"pymatgen.{name}"
    for name in (
        *("atomic_mass", "atomic_orbitals", "atomic_radius", "boiling_point", "density_of_solid"),
        *("liquid_range", "melting_point", "molar_volume", "thermal_conductivity", "X"),
    )
}


def from_pymatgen(symbol: str, name: str) -> float | None:
    value = getattr(Element(symbol), name)
    return max(value.values()) if isinstance(value, dict) else value  # the highest orbital


def collect(sources_by_column: dict[str, str]) -> pd.DataFrame:
    mendeleev = fetch_table("elements").set_index("symbol").iloc[:LAST_ATOMIC_NUMBER]
    symbols = mendeleev.index
    magpie = MagpieData(impute_nan=False).all_elemental_props
    # Gases are listed at their gas density, which says nothing about the size of an atom.
    condensed = mendeleev["density"] > 0.05
    mendeleev["atomic_volume"] = (mendeleev["atomic_weight"] / mendeleev["density"]).where(
        condensed, [Element(symbol).molar_volume for symbol in symbols]
    )
    mendeleev["outer_electrons"] = [
        sum(count for shell, _, count in Element(x).full_electronic_structure if shell == period)
        for x, period in mendeleev["period"].items()
    ]
    # Skapski's estimate, in J/m²: a sixth of the heat of vaporisation over a mole's surface.
    area = 6.022e23 ** (1 / 3) * (mendeleev["atomic_volume"] * 1e-6) ** (2 / 3)
    mendeleev["surface_energy"] = 1000 * mendeleev["evaporation_heat"] / 6 / area
    readers = {
        "mendeleev": lambda name: mendeleev[name],
        "magpie": lambda name: [magpie[name].get(symbol) for symbol in symbols],
        "pymatgen": lambda name: [from_pymatgen(symbol, name) for symbol in symbols],
    }
    table = pd.DataFrame(np.nan, index=symbols.rename("element"), columns=list(sources_by_column))
    for column, sources in sources_by_column.items():
        for source in sources.split(", "):
            path, _, factor = source.partition(" * ")
            library, name = path.split(".")
            values = pd.Series(readers[library](name), index=symbols).astype(float)
            table[column] = table[column].fillna(values * float(factor or 1))
    return table


def fill_gaps(table: pd.DataFrame) -> pd.DataFrame:
    """Give a missing value the weighted mean of the three most similar elements."""
    centre, scale = table.mean(), table.std()
    imputer = KNNImputer(n_neighbors=3, weights="distance").set_output(transform="pandas")
    return table.fillna(imputer.fit_transform((table - centre) / scale) * scale + centre)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # pymatgen warns about each gap
    for name, sources in (("elements", SOURCES), ("periodic", PERIODIC), ("pymatgen", PYMATGEN)):
        collected = collect(sources)
        fill_gaps(collected).to_csv(
            FOLDER / f"{name}.csv", float_format="%.6g", lineterminator="\n"
        )
        print(f"{name}.csv: filled {collected.isna().sum().sum()} of {collected.size} values.")
