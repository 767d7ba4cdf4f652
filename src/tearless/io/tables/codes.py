"""Numbers such as -999, which many surveys and instruments write for a missing cell."""

import numpy as np

from tearless.arrays import Floats
from tearless.errors import InputError
from tearless.io.tables.encoding import Encoder
from tearless.table.extent import Extent

_NINES = [10.0**k - last for k in range(2, 10) for last in (1, 0.1)]
_CODES = [-9, *_NINES, *(-code for code in _NINES)]
_GAP = 3.0  # times the range of the other values


@np.errstate(over="ignore", invalid="ignore")
def refuse_codes(encoder: Encoder, sample: Floats, extent: Extent) -> None:
    """Ask about a code that is too common to be blanked as wild. As a number it invents edges."""
    ends = np.column_stack([extent.low, extent.high])[encoder.positions]
    if not (found := np.argwhere(np.isin(ends, _CODES))).size:
        return
    rows = encoder.treated(sample)
    for k, end in found:
        x, code = rows[:, encoder.starts[k]], ends[k, end]
        rest = np.unique(x[~np.isnan(x) & (x != code)])
        if (x == code).any() and len(rest) > 1 and abs(rest - code).min() > _GAP * np.ptp(rest):
            raise InputError(
                f"Column {encoder.columns[k].name!r} holds {code:.10g}, far from its other values. "
                "If that marks a missing cell, list it in `missing`. If not, give `keep_wild`."
            )
