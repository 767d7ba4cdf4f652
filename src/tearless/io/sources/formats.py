"""Telling a file's format by its first bytes, so that a pipe needs no extension."""

import re

# The first that matches names the format. What matches none is delimited text.
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ",
    "ZIP": rb"PK\x03\x04",
    "Excel 97": rb"\xd0\xcf\x11\xe0",
    "NumPy": rb"\x93NUMPY",
    "Parquet": rb"PAR1\x15",
    "Feather": rb"ARROW1\0",
    "Arrow stream": rb"\xff\xff\xff\xff",
    "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "SPSS": rb"\$FL[23]",
    "SPSS portable": rb".{456,480}SPSSPORT",
    "JSON Lines": rb'(?:\s|(?:#|//|```)[^\r\n]*+)*+\{\s*"[^\r\n]*\}[ \t]*[\r\n]\s*\{',
    "JSON": rb'\s*(?:\[\s*[\[{]|\{\s*"[^"]*"\s*:|\[[^\]\n]*,[^\]\n]*\]\s*\n)',
    "HDF5": rb"\x89HDF\r\n",
    "ARFF": rb"(?:%[^\n]*\n|\s)*+(?i:@relation)\s",
    "Avro": rb"Obj\x01",
    "Feather 1": rb"FEA1.{0,64}\0",
    "HTML or XML": rb"\s*<(?i:\?xml|!doctype|html|table)\b",
    "JPEG": rb"\xff\xd8\xff",
    "LZ4": rb"\x04\x22\x4d\x18",
    "MATLAB": rb"MATLAB \d\.\d MAT-file",
    "Matrix Market": rb"%%MatrixMarket",
    "NetCDF": rb"CDF[\x01\x02\x05]",
    "ORC": rb"ORC.{0,3}[\0-\x08\x11]",
    "PDF": rb"%PDF-",
    "PNG": rb"\x89PNG",
    "Python pickle": rb"\x80[\x02-\x05]",
    "R data": rb"RD[XA][23]\n|X\n\0\0\0[\x02\x03]",
    "RAR": rb"Rar!\x1a",
    "SQLite": rb"SQLite format 3\0",
    "7z": rb"7z\xbc\xaf",
    "tar": rb".{257}ustar[\0 ]",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
}


def format_of(head: bytes) -> str:
    head = head.removeprefix(b"\xef\xbb\xbf")
    found = (name for name, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL))
    return next(found, "text")
