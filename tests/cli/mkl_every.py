"""Calls every routine that hwtally knows in real MKL, with the arguments that its headers declare.

Usage: mkl_every.py ROUTINES.C MKL_FOLDER. Each integer is 1 but for the sizes, which are 0.
"""
import ctypes
import re
import sys
from pathlib import Path

table, mkl = Path(sys.argv[1]).read_text(), Path(sys.argv[2])
headers = "".join((mkl / f"include/mkl_{name}.h").read_text() for name in ("blas", "lapack"))
declared = dict(re.findall(r"\b([a-z]\w+?)_?\s*\(([^()]*)\)", headers))
library = ctypes.CDLL(str(mkl / "lib/libmkl_rt.so"))


def argument(parameter):
    name = re.findall(r"\w+", parameter)[-1].split("_")[0]
    if "char" in parameter:
        return ctypes.create_string_buffer({"uplo": b"U", "side": b"L", "range": b"A"}
                                           .get(name, b"N"), 16)
    return (ctypes.c_int * 2000)("MKL_INT" in parameter and name not in ("m", "n", "k", "nrhs"))


for pattern in " ".join(re.findall(r'^\t\{ "([^p"][^"]*)"', table, re.MULTILINE)).split():
    types = "sd" if "R" in pattern else "cz" if "C" in pattern else "sdcz"
    for routine in sorted({re.sub("[?RC]", letter, pattern) for letter in types}):
        getattr(library, routine)(*map(argument, declared[routine].split(",")))
        print("called", routine, file=sys.stderr)
