"""Which format an extension means."""

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from tearless.dag.record import Record
from tearless.dag.sketch import Sketch
from tearless.errors import InputError, unknown
from tearless.io.atomic import PathLike, write_file
from tearless.io.graphs import bif, dagitty, digraph, edge_csv, native, tetrad
from tearless.report import dot, page, pictures

WRITERS: dict[str, Callable[..., str | bytes]] = {
    ".json": native.write,
    ".csv": edge_csv.write,
    ".html": page.write,
    ".png": partial(pictures.write, format="png"),
    ".svg": partial(pictures.write, format="svg"),
    ".dot": dot.write,
    ".gv": dot.write,
    ".graphml": digraph.write_graphml,
    ".gml": digraph.write_gml,
    ".bif": bif.write,
    ".dagitty": dagitty.write,
    ".txt": tetrad.write,
    ".tetrad": tetrad.write,
}
PICTURES = (".png", ".svg")


def _read_text(text: str) -> Sketch:
    """Users keep both Tetrad's text and dagitty's in .txt files."""
    return dagitty.read(text) if re.match(r"\s*(p?dag|[mp]ag)\b", text) else tetrad.read(text)


READERS: dict[str, Callable[[str], Record | Sketch]] = {
    ".json": native.read,
    ".csv": edge_csv.read,
    ".tsv": edge_csv.read,
    ".dagitty": dagitty.read,
    ".txt": _read_text,
    ".tetrad": tetrad.read,
}


def check_destination(
    path: PathLike, inputs: Iterable[PathLike] = (), kind: str | None = None
) -> None:
    """Refuse what `save` could not write, or what is one of the `inputs`. Leaves no file."""
    _writer(path, kind)
    write_file(path, None, inputs)


def save(graph: Record, path: PathLike, kind: str | None = None) -> None:
    content = _writer(path, kind)(graph)
    if isinstance(content, str):
        # Only a lone surrogate fails to encode, and this spells it as JSON does.
        content = content.encode(errors="backslashreplace")
    write_file(path, content)


def read(path: PathLike) -> Record | Sketch:
    reader = READERS[_extension(path, READERS, "read")]
    try:
        return reader(Path(path).expanduser().read_bytes().decode("utf-8-sig"))
    except OSError as error:
        cause = f"{error.strerror}."
    except UnicodeDecodeError:
        cause = "It is not UTF-8 text."
    except InputError as error:
        cause = str(error)
    raise InputError(f"Cannot read a graph from {os.fspath(path)!r}. {cause}")


def _extension(path: PathLike, known: Iterable[str], verb: str) -> str:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A path is needed, not {type(path).__name__}.")
    if (extension := Path(path).suffix.lower()) not in known:
        cause = unknown("extension", extension, known)
        raise InputError(f"Cannot {verb} {os.fspath(path)!r}. {cause}")
    return extension


def _writer(path: PathLike, kind: str | None) -> Callable[[Record], str | bytes]:
    extension = _extension(path, WRITERS, "write")
    if kind is None:
        return WRITERS[extension]
    if extension not in PICTURES:
        raise InputError(f"kind chooses a picture, so it needs a {' or '.join(PICTURES)} file.")
    return partial(WRITERS[extension], kind=pictures.checked(kind))
