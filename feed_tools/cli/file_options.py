"""The options that say how to read a file, which `import` and `experiment import` share."""

from typing import Annotated

import typer

Column = Annotated[list[str] | None, typer.Option(metavar="THEIRS=OURS", help="What a column of yours means.")]
Header = Annotated[
    list[str] | None, typer.Option(metavar="NAME,NAME", help="The columns of a file that has no header.")
]
Format = Annotated[
    list[str] | None,
    typer.Option("--format", metavar="csv|copy|mysql-csv|plain", help="How a text file quotes or escapes its cells."),
]
DecimalMark = Annotated[list[str] | None, typer.Option(metavar="point|comma", help="How to read 1,500 and 1.500.")]
