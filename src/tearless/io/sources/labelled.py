"""The files of Stata, SAS and SPSS, whose categories are codes with labels."""

import io
from pathlib import Path
from typing import Any

from tearless.errors import InputError

READERS = {
    "Stata": "read_dta",
    "SAS": "read_sas7bdat",
    "SAS transport": "read_xport",
    "SPSS": "read_sav",
}


def read_labelled(form: str, file: Path | io.BytesIO, encoding: str | None) -> Any:
    """A pandas frame. A column becomes a category if each of its codes has a label of its own.

    Others stay numbers, such as a scale on which only the ends have labels.
    """
    import pandas as pd
    import pyreadstat

    try:
        frame, notes = getattr(pyreadstat, READERS[form])(file, encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"Cannot read the file as {form}: {error}.") from None
    for name, labels in notes.variable_value_labels.items():
        codes = sorted(frame[name].dropna().unique())
        levels = [labels[code] for code in codes if code in labels]
        if len(set(levels)) == len(codes):
            ordered = notes.variable_measure.get(name) == "ordinal"
            frame[name] = pd.Categorical(frame[name].map(labels), levels, ordered)
    return frame
