"""The one reader for every table that users bring: CSV, TSV, xlsx, Parquet or a data frame."""

from survarena_cohort.tables.column import Column, level_key, name_key
from survarena_cohort.tables.reading import read_table
from survarena_cohort.tables.sources import Limits, Source, Upload, load_file
from survarena_cohort.tables.table import Table
from survarena_cohort.tables.writing import csv_bytes

__all__ = [
    "Column",
    "Limits",
    "Source",
    "Table",
    "Upload",
    "csv_bytes",
    "level_key",
    "load_file",
    "name_key",
    "read_table",
]
