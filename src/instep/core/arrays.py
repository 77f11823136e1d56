"""NumPy's arrays and records."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def stands_alone(value: Any) -> bool:
    """Tell whether `value` is a record that has an array to itself, and so that array's address."""
    return type(value) is np.record and getattr(value.base, "shape", None) == (1,)
