"""The bases on which amounts are given, and the conversions between them."""

from collections.abc import Mapping

from catloop.chemistry.elements import builtin_elements

MOLE_FRACTION = "mole fraction"


def converted(amounts: Mapping[str, float], basis: str, wanted: str | None) -> dict[str, float]:
    """Express amounts on the space's basis. A wt% is of the whole catalyst, support included."""
    if basis == wanted or not any(amounts.values()):
        return dict(amounts)
    if wanted is None:
        raise ValueError(f"amounts in {basis} cannot be converted until [space] basis is set.")
    moles = dict(amounts)
    if basis == "wt%":
        table = builtin_elements()
        masses = table.rows(list(amounts))[:, table.properties.index("atomic_weight")].tolist()
        moles = {name: amounts[name] / mass for name, mass in zip(amounts, masses, strict=True)}
    if wanted == "mole fraction":
        return {name: mole / sum(moles.values()) for name, mole in moles.items()}
    if basis != "wt%":
        raise ValueError(f"amounts in {basis} do not say how many mmol a gram of support holds.")
    support = 100 - sum(amounts.values())
    if support <= 0:
        raise ValueError("the amounts sum to 100 wt% or more, which leaves no support.")
    return {name: 1000 * mole / support for name, mole in moles.items()}
