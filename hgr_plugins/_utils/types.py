"""Names for the types that annotations share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
Kinds = str | Sequence[str] | Mapping[Any, str] | None
