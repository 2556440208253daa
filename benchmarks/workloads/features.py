# /// script
# dependencies = ["pandas"]
# ///
"""Builds features from an unseeded table, and fits a line to them."""

import numpy as np
import pandas as pd

days = pd.date_range("2024-01-01", periods=500)
sales = pd.DataFrame({"day": days, "shop": np.random.choice(list("abc"), 500), "sold": np.random.poisson(9, 500)})
sales["usual"] = sales.groupby("shop")["sold"].transform(lambda sold: sold.rolling(7).mean())
known = sales.dropna()
slope, *_ = np.linalg.lstsq(known[["usual"]].to_numpy(), known["sold"].to_numpy(), rcond=None)
print(known.pivot_table("sold", known["day"].dt.quarter, "shop"), slope, pd.Timestamp.now(), sep="\n")
