"""Values of each element's most stable oxide, downloaded once with the user's key."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from catloop.chemistry.elements import PropertyTable, load_properties
from catloop.errors import SpecError
from catloop.tables.writing import csv_bytes, write_whole

CACHE = "materials-project-oxides.csv"
ENDPOINT = "https://api.materialsproject.org"
_VALUES = ("energy_per_atom", "volume", "formation_energy_per_atom", "band_gap", "density")
_FIELDS = ("formula_pretty", "nsites", "energy_above_hull", *_VALUES)


def oxide_table(elements: Sequence[str], folder: Path) -> PropertyTable:
    """Return the properties of each element's most stable oxide, from the folder's cache.

    Elements that the cache lacks are downloaded first. Energies and the band gap are in eV, the
    cell's volume is in Å³, and the density is in g/cm³.
    """
    path = folder / CACHE
    cached = load_properties(path) if path.exists() else None
    if cached and set(elements) <= set(cached.components):
        return cached
    rows: dict[str, list[float]] = {}
    if cached:
        rows = dict(zip(cached.components, cached.values.tolist(), strict=True))
    for element in elements:
        if element not in rows:
            oxide = _most_stable_oxide(element)
            energy = oxide["energy_per_atom"] * oxide["nsites"]
            rows[element] = [energy, *(oxide[name] for name in _VALUES)]
            # Written after each element, so that a failed download keeps the earlier ones.
            lines: list[list[object]] = [["element", "energy", *_VALUES]]
            lines += [[name, *row] for name, row in rows.items()]
            write_whole(path, csv_bytes(lines))
    return load_properties(path)


def _most_stable_oxide(element: str) -> dict[str, Any]:
    import httpx

    if not (key := os.environ.get("MP_API_KEY")):
        raise SpecError("Set MP_API_KEY to your Materials Project key, or name a file as oxides.")
    address = os.environ.get("MP_API_ENDPOINT", ENDPOINT).rstrip("/")
    query = {
        "chemsys": "-".join(sorted([element, "O"])),
        "_fields": ",".join(_FIELDS),
        "_limit": "1000",
    }
    try:
        answer = httpx.get(
            f"{address}/materials/summary/", params=query, headers={"X-API-KEY": key}, timeout=60
        )
        entries = answer.raise_for_status().json()["data"]
    except (httpx.HTTPError, ValueError, KeyError) as error:
        cause = str(error).splitlines()[0].replace(key, "...")
        raise SpecError(f"The Materials Project gave no oxides of {element}: {cause}") from None
    complete = [entry for entry in entries if all(entry.get(name) is not None for name in _FIELDS)]
    if not complete:
        raise SpecError(f"The Materials Project has no oxide of {element}.")
    return dict(min(complete, key=_instability))


def _instability(oxide: dict[str, Any]) -> tuple[float, float]:
    """Several oxides lie on the hull. Of those, the lowest formation energy wins."""
    return round(oxide["energy_above_hull"], 4), oxide["formation_energy_per_atom"]
