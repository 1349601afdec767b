"""The training set as one Parquet file, for a notebook or another trainer."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from feed_storage.errors import Invalid, NotAllowed
from ranker.training.examples import UNKNOWN_POSITION, Progress, in_chunks, quietly
from ranker.training.options import Options
from ranker.training.own_features import keys, own_feature_types
from ranker.training.sampling import sample
from ranker.training.selection import context_kinds, select
from ranker.training.sources import Material
from ranker.version import DEFAULT_WEIGHTS


def export(path: Path, material: Material, options: Options, progress: Progress = quietly) -> int:
    """Returns the number of rows. The file appears whole or not at all."""
    source, cases = material.cases(options.source, options.period)
    if not cases:
        raise NotAllowed(f"nothing to export: the source `{source}` has no case in the period")
    names = select(options.features, context_kinds(cases), own_feature_types(material.feature_repo, options.features))
    done = {action for case in cases for actions in case.outcomes.values() for action in actions}
    actions = sorted(done | set(DEFAULT_WEIGHTS))
    drawn = sample(cases, options.seed, options.most_negatives)
    draft, writer, row, case = path.with_name(f".{path.name}.draft"), None, 0, 0
    try:
        for examples in in_chunks(material, drawn.cases, names, progress):
            ids, positions = keys(material, examples.cases), examples.positions
            table = pa.table(
                {
                    "case": np.repeat(np.arange(len(examples.cases)) + case, examples.sizes),
                    **dict(zip(ids.column_names, ids.columns, strict=True)),
                    "time": ids["time"].cast(pa.timestamp("ms", "UTC")),
                    "position": pa.array(positions, mask=positions == UNKNOWN_POSITION),
                    "weight": np.where(examples.label(*actions), 1, 1 / drawn.chance[row : row + len(ids)]),
                    **{f"label_{action}": examples.label(action) for action in actions},
                    **{name: examples.column(name) for name in names},
                }
            )
            writer = writer or pq.ParquetWriter(draft, table.schema, compression="zstd")
            writer.write_table(table)
            row, case = row + len(table), case + len(examples.cases)
        if writer:
            writer.close()
        draft.replace(path)
    except OSError as error:
        raise Invalid(f"can't write {path}: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)
    return row
