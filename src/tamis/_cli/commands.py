"""The commands and their help. Each only turns its words into a job."""

from typing import Annotated, Literal

from cyclopts import App, Parameter

from tamis import __version__
from tamis._cli.options import (
    MODEL,
    Column,
    Columns,
    File,
    Job,
    Judging,
    Layout,
    MaybeColumn,
    Outputs,
    Reading,
    Share,
)
from tamis._cli.reading import Options
from tamis._core.errors import InputError

app = App(
    name="tamis",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    help="""Learn from many data sources when some are bad, with an account of every source.

    Name the column that says where each row came from. tamis gives the estimate that the good sources alone
    would give, beside the pooled one, and says which sources stand apart and why.

        tamis distribution ratings.csv --source rater --value rating

        tamis mean readings.xlsx --source sensor --value temp --report out.html

    Each command's --help has more examples.
    """,
)
_JUDGING, _OUTPUTS, _READING = Judging(), Outputs(), Options()


@app.command(sort_key=0)
def distribution(
    file: File,
    /,
    *,
    layout: Layout,
    value: Column,
    ordered: Annotated[bool | None, Parameter(group=MODEL, negative="--unordered")] = None,
    judging: Judging = _JUDGING,
    outputs: Outputs = _OUTPUTS,
    reading: Reading = _READING,
) -> Job:
    """The share of each category.

    Parameters
    ----------
    value
        The column of categories.
    ordered
        Whether the categories are numbers whose order matters. By default, when there are many.
    """
    return Job(
        "distribution", file, layout, judging, outputs, reading, label=value, settings={"ordered": ordered}
    )
