"""Reads a file of the numbers that a caller reports to an experiment, one for each viewer."""

from pathlib import Path

from feed_server.experiments.reported import check_metric, check_value
from feed_storage.errors import Invalid
from feed_tools.importing.cells import Cells
from feed_tools.importing.columns import Schema
from feed_tools.importing.files import check_mapped, open_file
from feed_tools.importing.options import ReadingOptions


async def read_values(path: Path, metric: str, options: ReadingOptions) -> dict[str, float]:
    """From a file with the columns `viewer_id` and the metric's name. One bad row refuses it all."""
    values = dict[str, float]()
    async with open_file(path, Schema("values", ("viewer_id", check_metric(metric))), options.for_file()) as file:
        cells = Cells(file)
        for line, row in file.rows():
            try:
                cells.move_to(row)
                if (viewer := cells.id("viewer_id")) in values:
                    raise Invalid(f"viewer_id: {viewer!r} comes twice; give each viewer's total once")
                values[viewer] = check_value(metric, cells.number(metric, may_be_fraction=True))
            except Invalid as error:
                raise Invalid(f"{file.table.unit} {line}: {error}") from None
    check_mapped(options, file.used_options)
    return values
