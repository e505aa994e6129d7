"""Parquet files."""

import pyarrow as pa
import pyarrow.compute as pc

from nextplace.readers.audit import TableAudit
from nextplace.readers.formats.files import InputFile, refusing_damage
from nextplace.readers.formats.table import RawTable, from_arrow
from nextplace.readers.values import TEXT_TYPES


def read_parquet(file: InputFile) -> RawTable:
    import pyarrow.parquet as pq

    with refusing_damage(file.name, pa.ArrowException):
        about = pq.read_metadata(pa.BufferReader(file.data))
        sizes = [about.row_group(group).total_byte_size for group in range(about.num_row_groups)]
        file.budget.spend(max(sum(sizes), about.num_rows * about.num_columns))
        # A text that is stored once may stand for millions of copies, so count them before making any.
        texts = [field.name for field in about.schema.to_arrow_schema() if field.type in TEXT_TYPES]
        table = pq.ParquetFile(pa.BufferReader(file.data), read_dictionary=texts).read()
        table.validate(full=True)
        for chunk in (chunk for name in texts for chunk in table[name].chunks):
            file.budget.spend(pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0)
        return from_arrow(table, TableAudit(file.name, "Parquet"))
