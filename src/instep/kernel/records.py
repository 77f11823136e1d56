"""Records: named fields that Python and compiled code both read as attributes."""

from typing import Any, TypeAlias

import numpy as np

Record: TypeAlias = Any

Flag = np.uint8  # Numba has no arrays of bool inside a record


def fields(**types: Any) -> np.dtype[Any]:
    """Return a record type. A field is a NumPy type, or a (type, shape) pair."""
    if taken := [name for name in types if hasattr(np.record, name)]:
        raise ValueError(f"a field cannot be called {taken[0]!r}, as NumPy's records use that name")
    return np.dtype((np.record, np.dtype(list(types.items()), align=True)))


def record(dtype: np.dtype[Any], **values: Any) -> Record:
    """Return a record that holds `values`, and zero elsewhere."""
    made = np.zeros(1, dtype)[0]
    for name, value in values.items():
        made[name] = value
    return made
