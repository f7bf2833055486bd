"""Single values as callers give them."""

from datetime import date
from typing import Any

import numpy as np


def plain(value: object) -> Any:
    """NumPy's and pandas's scalars as Python's. Their missing values become None."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[ms]")
    if isinstance(value, np.generic):
        value = value.item()
    is_missing = isinstance(value, float | date) and value != value  # NaN and NaT
    return None if is_missing else value
