"""Runs the Parquet reader with the DuckDB that pip has installed. Takes the arguments of parquet-reader.

DuckDB's Python extension exports its whole C interface, but can be loaded only into a Python process.
"""

import ctypes
import importlib.util
import os
import sys

extension = importlib.util.find_spec("_duckdb")
library = extension.origin if extension and extension.origin else "libduckdb.so"
reader = ctypes.CDLL(os.path.join(os.path.dirname(os.path.abspath(__file__)), "parquet-reader.so"))
sys.exit(reader.parquet_reader_run(*(os.fsencode(word) for word in (library, *sys.argv[1:]))))
