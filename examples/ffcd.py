"""Prepare the FFCD 2000-05 colorectal trial for ffcd.yaml.

    python ffcd.py FOLDER

FOLDER holds `colorectal` and `colorectalLongi` of the R package frailtypack, as CSV (Ducreux et
al., Lancet Oncol 2011). This writes ffcd-patients.csv and ffcd-sizes.csv in the present folder.
"""

import sys
from pathlib import Path

import pandas as pd

folder = Path(sys.argv[1])
patients = pd.read_csv(folder / "colorectal.csv")
patients.to_csv("ffcd-patients.csv", index=False)

# The sizes were published Box-Cox transformed, with a power of 0.3.
sizes = pd.read_csv(folder / "colorectalLongi.csv")
sizes["cm"] = ((0.3 * sizes["tumor.size"] + 1).clip(lower=0) ** (1 / 0.3)).round(2)

# A new lesion is dated in the other table, and belongs to the scan of that day if there is one.
lesions = patients[patients["new.lesions"] == 1].assign(year=lambda rows: rows["time1"], new=1)
for table in (sizes, lesions):
    table["day"] = (table["year"] * 365.25).round()
scans = sizes[["id", "day", "cm"]].merge(lesions[["id", "day", "new"]], how="outer")
scans.fillna({"new": 0}).to_csv("ffcd-sizes.csv", index=False)
