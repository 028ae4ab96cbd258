"""Telling a file's format from how it starts."""

import re

from numerics.data.stores import IDX_TYPES
from numerics.errors import InputError

BINARY = {
    "IDX": rb"\0\0[%s]." % re.escape(bytes(IDX_TYPES)),
    "NPY": rb"\x93NUMPY",
    "zip": rb"PK\x03\x04",
    "HDF5": rb"(MATLAB.{506})?\x89HDF\r\n",
    "MATLAB": rb"MATLAB.{118}(\0\x01IM|\x01\0MI)",
    "Parquet": rb"PAR1\x15",
    "Excel": rb"\xd0\xcf\x11\xe0",
}
TEXT = {
    "ARFF": r"(?i)(?:\s|%[^\r\n]*+)*+@(?:relation|attribute)\s",
    # A time of day looks like a pair, so the whole line must fit.
    "LIBSVM": r"(?:\s|#[^\r\n]*+|[-+\d.]++[ \t]*+(?=[\r\n]))*+"
    r"[-+\d.,eE]++(?:[ \t]++(?:\d++|qid):[^\s:,;]++)++[ \t]*+(?:[\r\n#]|\Z)",
}

THROUGH_PANDAS = "read it with pandas.{}, and give the DataFrame, or save it with .to_csv"
UNPACK = "unpack it, and give the file of samples"
UNREADABLE = {
    rb"\x80[\x02-\x05]": (
        "a pickle, which is never run",
        "if you trust it, load it in Python and save it with numpy.savez or .to_csv",
    ),
    rb"RD[ABX][23]\n|X\n\0\0\0[\x02\x03]": ("an R data file", "in R, save it with write.csv"),
    rb"ARROW1\0|FEA1": ("a Feather file", THROUGH_PANDAS.format("read_feather")),
    rb"SQLite format 3\0": ("an SQLite database", THROUGH_PANDAS.format("read_sql")),
    rb"\$FL[23]@": ("an SPSS file", THROUGH_PANDAS.format("read_spss")),
    rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01": (
        "a Stata file",
        THROUGH_PANDAS.format("read_stata"),
    ),
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*": ("a SAS file", THROUGH_PANDAS.format("read_sas")),
    rb'\s*+(\[\s*+[\[{]|\{\s*+")': ("JSON", THROUGH_PANDAS.format("read_json")),
    rb"(?i)\s*+<(!doctype|html|\?xml)": ("a web page or XML", "download the data themselves"),
    rb"version https://git-lfs": ("a pointer of Git LFS", "fetch the data with `git lfs pull`"),
    rb"\x28\xb5\x2f\xfd": ("compressed with Zstandard", UNPACK),
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": ("an archive", UNPACK),
    rb"# Created by Octave": ("in Octave's text format", "in Octave, save it with '-v7'"),
    rb"%PDF-": ("a PDF", "save its table as CSV"),
}
UNREADABLE_MEMBERS = {
    "data.pkl": ("a file of PyTorch, which is a pickle", "save its tensors with numpy.savez"),
    "content.xml": ("an OpenDocument file", "save it as .xlsx or CSV"),
    "workbook.bin": ("a binary Excel workbook", "save it as .xlsx or CSV"),
    "Document.iwa": ("a document of Numbers", "export it as .xlsx or CSV"),
}


def format_of(content: bytes, subject: str = "it") -> str:
    """A key of `BINARY`, or else "text". A known format that cannot be read is named."""
    start = content[:4096]
    for kind, signature in BINARY.items():
        if re.match(signature, start, re.DOTALL):
            return kind
    for signature, (what, advice) in UNREADABLE.items():
        if re.match(signature, start, re.DOTALL):
            raise InputError(f"{subject} is {what}: {advice}")
    return "text"


def format_of_zip(members: list[str]) -> str:
    """What an archive is: "NPZ", "Excel", or "zip" if it holds a single file."""
    if any(member.endswith(".npy") for member in members):
        return "NPZ"
    if "xl/workbook.xml" in members:
        return "Excel"
    for member in members:
        if known := UNREADABLE_MEMBERS.get(member.rpartition("/")[2]):
            raise InputError("it is {}: {}".format(*known))
    if len(members) != 1:
        raise InputError(f"it is an archive of {len(members)} files: {UNPACK}")
    return "zip"
