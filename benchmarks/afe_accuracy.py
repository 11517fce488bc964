"""Held-out errors, with the search repeated inside each fold, and the element table's agreement."""

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks.common import DATA, afe_data, header, row
from catloop import AFERegressor
from catloop.chemistry.elements import builtin_elements

FOLDS = KFold(5, shuffle=True, random_state=0)


def error(model, x, y):
    return float(np.abs(cross_val_predict(model, x, y, cv=FOLDS) - y).mean())


if __name__ == "__main__":
    header("Data", "Committee, mean of 5 seeds", "Worst seed", "One model", "Median")
    for name in ("OCM 95", "OCM 171", "ETB", "TWC"):
        x, y = afe_data(name)
        errors = [error(AFERegressor(random_state=seed), x, y) for seed in range(5)]
        single = error(AFERegressor(members=1, effort=0.2, random_state=0), x, y)
        row(
            name,
            np.mean(errors),
            max(errors),
            single,
            error(DummyRegressor(strategy="median"), x, y),
        )

    theirs, table = (
        pd.read_csv(DATA / "xenonpy_elements/elements_completed.csv", index_col=0),
        builtin_elements(),
    )
    ours = pd.DataFrame(table.values, table.components, table.properties)
    correlations = ours.corrwith(theirs).sort_values()
    print(f"\nValues within 5% of XenonPy's: {np.isclose(ours, theirs, rtol=0.05).mean():.1%}")
    print(
        f"Properties with r over 0.99: {(correlations > 0.99).sum()}, over 0.9: "
        f"{(correlations > 0.9).sum()}"
    )
    print("Lowest:", correlations[:4].round(2).to_dict())
