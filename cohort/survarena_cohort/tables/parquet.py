"""Parquet files."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TType
from thrift.transport.TTransport import TFileObjectTransport

from survarena_cohort.tables.sources import Limits, Upload
from survarena_cohort.tables.table import Table

# Fields of a page's header.
_EXPANDED, _STORED = 2, 3


class _Header(TCompactProtocol):  # type: ignore[misc]
    readString = TCompactProtocol.readBinary  # a page's statistics are no text


def _page_sizes(stream: io.BytesIO, chunk: Any) -> Iterator[int]:
    """Arrow allocates what each page's header asks for, whatever total the footer claims."""
    start = min(filter(None, (chunk.dictionary_page_offset, chunk.data_page_offset)), default=0)
    stream.seek(start)
    while (page := stream.tell()) < start + chunk.total_compressed_size:
        header, sizes = _Header(TFileObjectTransport(stream)), {}
        header.readStructBegin()
        while (field := header.readFieldBegin())[1] != TType.STOP:
            if field[1] == TType.I32:
                sizes[field[2]] = abs(header.readI32())
            else:
                header.skip(field[1])
            header.readFieldEnd()
        stream.seek(sizes[_STORED], io.SEEK_CUR)
        yield max(sizes[_EXPANDED], stream.tell() - page, 1000)  # which bounds this walk too


def from_parquet(upload: Upload, limits: Limits) -> Table:
    from pyarrow import parquet

    meta = parquet.read_metadata(pa.BufferReader(upload.content))
    groups = [meta.row_group(index) for index in range(meta.num_row_groups)]
    rows = sum(group.num_rows for group in groups)
    shape = {"rows": rows, "columns": meta.num_columns, "cells": rows * meta.num_columns}
    limits.check(upload.name, **shape)
    chunks = (group.column(index) for group in groups for index in range(meta.num_columns))
    size, stream = 0, io.BytesIO(upload.content)
    for page in (page for chunk in chunks for page in _page_sizes(stream, chunk)):
        limits.check(upload.name, size=(size := size + page))
    flat = [field.name for field in meta.schema.to_arrow_schema() if not field.type.num_fields]
    file = parquet.ParquetFile(pa.BufferReader(upload.content), read_dictionary=flat)
    table = file.read(flat)
    cells = []
    for column in table.columns:
        if pa.types.is_dictionary(column.type):
            for part in column.chunks:  # one long text, stored once, may stand in every row
                lengths = pc.binary_length(part.dictionary.cast(pa.string()))
                size += pc.sum(lengths.take(part.indices)).as_py() or 0
            limits.check(upload.name, size=size)
            column = column.cast(pa.string())
        cells.append(column.combine_chunks())
    return Table(upload.name, table.column_names, cells, np.arange(len(table)) + 1, ".")
