"""Fill in a campaign's latest sheet with invented yields, and put it in the inbox."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

EFFECTS = pd.Series(
    {
        "Li": 2,
        "Na": 3,
        "K": 2.5,
        "Mg": 1,
        "Ca": 1,
        "Mn": 1.5,
        "Fe": -2,
        "Zr": 0.5,
        "Mo": 2,
        "La": 2,
        "W": 3,
    }
)

folder = Path(sys.argv[1])
path = max(folder.glob("outbox/*[0-9].csv"))
sheet = pd.read_csv(path)
noise = np.random.default_rng(0).normal(0, 0.7, len(sheet))
sheet["yield"] = (6 + sheet[EFFECTS.index] @ EFFECTS / 0.4 + noise).clip(0).round(1)
sheet.to_csv(folder / "inbox" / path.name, index=False)
