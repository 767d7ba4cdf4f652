"""The files of Stata, SAS and SPSS, whose categories are codes with labels."""

import io
from pathlib import Path
from typing import Any

from tearless.errors import InputError
from tearless.io.sources.spelling import Spelling
from tearless.options import ReadOptions

READERS = {
    "Stata": "read_dta",
    "SAS": "read_sas7bdat",
    "SAS transport": "read_xport",
    "SPSS": "read_sav",
    "SPSS portable": "read_por",
}


def read_labelled(form: str, file: Path | io.BytesIO, options: ReadOptions) -> Any:
    """A pandas frame. A column becomes a category if each of its codes has a label of its own.

    Others stay numbers, such as a scale on which only the ends have labels.
    """
    import pandas as pd
    import pyreadstat

    how = {} if form == "SPSS portable" else {"encoding": options.encoding}
    try:
        frame, notes = getattr(pyreadstat, READERS[form])(file, **how)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"Cannot read the file as {form}: {error}.") from None
    sentinels = Spelling.of(options).sentinels
    for name, labels in notes.variable_value_labels.items():
        if (options.types or {}).get(name) in ("continuous", "count"):
            continue
        codes = sorted(set(frame[name].dropna().unique()).difference(sentinels))
        levels = [labels[code] for code in codes if code in labels]
        if len(set(levels)) == len(codes):
            ordered = notes.variable_measure.get(name) == "ordinal"
            named = frame[name].map(dict(zip(codes, levels, strict=True)))
            frame[name] = pd.Categorical(named, levels, ordered)
    return frame
