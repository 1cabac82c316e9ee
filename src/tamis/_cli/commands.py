"""The commands and their help. Each only turns its words into a job.

Help is shown line for line, so its text is wrapped here for a terminal of 80 columns.
"""

from typing import Annotated, Literal

from cyclopts import App, Parameter, validators

from tamis import __version__
from tamis._cli.options import (
    MODEL,
    Column,
    Columns,
    File,
    Job,
    Layout,
    MaybeColumn,
    Share,
    Shared,
    Source,
    Switch,
)
from tamis._core.errors import InputError

app = App(
    name="tamis",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    help="""Learn from many data sources when some are bad.

    Name the column that says where each row came from. You get the estimate that
    the good sources alone would give, and which sources stand apart and why.

      tamis distribution ratings.csv --source rater --value rating
      tamis mean readings.xlsx --source sensor --value temp --report out.html

    Each command's --help has more examples.
    """,
)
_LAYOUT, _SHARED = Layout(), Shared()


@app.command(sort_key=0)
def distribution(
    file: File,
    /,
    *,
    source: Source,
    value: Column,
    ordered: Annotated[bool | None, Parameter(group=MODEL, negative="--unordered")] = None,
    layout: Layout = _LAYOUT,
    shared: Shared = _SHARED,
) -> Job:
    """The share of each category.

    One row per answer, or one per tally:

      tamis distribution ratings.csv --source rater --value rating
      tamis distribution votes.csv --source station --value party --count votes

    Compare like with like, and keep the rows of the sound sources:

      tamis distribution survey.xlsx --source interviewer --value answer \\
          --strata region --cleaned sound.xlsx

    Parameters
    ----------
    value
        The column of categories.
    ordered
        Also compare ranges of values. The default for numbers with many levels.
    """
    return Job("distribution", file, source, layout, shared, label=value, settings={"ordered": ordered})


@app.command(sort_key=1)
def top(
    file: File,
    /,
    *,
    source: Source,
    value: Column,
    k: Annotated[int, Parameter(group=MODEL, alias="-k", metavar="N")] = 10,
    layout: Layout = _LAYOUT,
    shared: Shared = _SHARED,
) -> Job:
    """The most frequent items, among any number of them.

    The 20 most played tracks, whatever a few accounts play on a loop:

      tamis top "plays/*.parquet" --source account --value track -k 20

    Parameters
    ----------
    value
        The column of items.
    k
        How many items to list.
    """
    return Job("top", file, source, layout, shared, label=value, settings={"k": k})


@app.command(sort_key=2)
def density(
    file: File,
    /,
    *,
    source: Source,
    value: Column,
    degree: Annotated[int | None, Parameter(group=MODEL, metavar="N")] = None,
    layout: Layout = _LAYOUT,
    shared: Shared = _SHARED,
) -> Job:
    """The quantiles and shape of a column of numbers.

    With a page that draws it:

      tamis density readings.csv --source sensor --value temp --report out.html

    Parameters
    ----------
    value
        The column of numbers.
    degree
        The highest degree of the density's polynomial pieces. 0 gives steps.
    """
    settings = {} if degree is None else {"degree": degree}
    return Job("density", file, source, layout, shared, [value], settings=settings)


@app.command(sort_key=3)
def mean(
    file: File,
    /,
    *,
    source: Source,
    value: Columns,
    method: Annotated[Literal["filter", "halving"], Parameter(group=MODEL)] = "filter",
    layout: Layout = _LAYOUT,
    shared: Shared = _SHARED,
) -> Job:
    """The mean of one column of numbers, or of several.

    Columns named together are judged together, which catches more:

      tamis mean readings.csv --source sensor --value temp,humidity

    Parameters
    ----------
    value
        The columns of numbers.
    method
        The spectral filter, or recursive halving of the dimensions.
    """
    return Job("mean", file, source, layout, shared, value, settings={"method": method})


@app.command(sort_key=4)
def regress(
    file: File,
    /,
    *,
    source: Source,
    features: Columns,
    target: Column,
    as_list: Annotated[Switch, Parameter(name="--list")] = False,
    mixture: Switch = False,
    min_share: Annotated[Share | None, Parameter(group=MODEL)] = None,
    no_intercept: Switch = False,
    layout: Layout = _LAYOUT,
    shared: Shared = _SHARED,
) -> Job:
    """A straight-line fit: one line, a short list, or a mixture.

    When most sources are good:

      tamis regress sales.csv --source shop --features price,ads --target units

    When as few as a tenth are, or when each follows one of several lines:

      tamis regress sales.csv --source shop --features price --target units --list
      tamis regress cars.csv --source model --features fuel --target co2 \\
          --mixture --min-share 0.05

    Parameters
    ----------
    features
        The columns of numbers that predict.
    target
        The column of numbers to predict.
    as_list
        Give a few lines, of which one is the good sources'.
    mixture
        Give every line that enough sources follow, and each source's line.
    min_share
        With --list or --mixture: the smallest share of sources worth a line. About a tenth, by default.
    no_intercept
        Hold the line to the origin.
    """
    numbers, settings = [*features, target], {"fit_intercept": not no_intercept}
    if as_list and mixture:
        raise InputError("--list and --mixture answer different questions. Choose one.")
    if not (as_list or mixture):
        if min_share:
            raise InputError("--min-share applies to several lines. Add --list or --mixture.")
        return Job("line", file, source, layout, shared, numbers, settings=settings)
    if layout.strata:
        raise InputError("--strata applies to one line. Leave it out, or run each stratum on its own.")
    several = {"lines": "list" if as_list else "mixture", "min_share": min_share or "auto"}
    return Job("lines", file, source, layout, shared, numbers, settings=settings | several)


@app.command(sort_key=5)
def classify(
    file: File,
    /,
    *,
    source: Source,
    features: Columns,
    target: Column,
    layout: Layout = _LAYOUT,
    shared: Shared = _SHARED,
) -> Job:
    """A logistic model, and whose labels disagree with the rest.

    Sources that only see different cases, or different base rates, are kept:

      tamis classify trial.csv --source hospital --features age,sbp --target died

    Parameters
    ----------
    features
        The columns of numbers that predict.
    target
        The column of labels, with two classes or more.
    """
    return Job("classify", file, source, layout, shared, features, target)


@app.command(sort_key=6)
def graph(file: File, /, *, source: Column, target: Column, shared: Shared = _SHARED) -> Job:
    """The chance that two nodes are linked, when some nodes are corrupted.

    Each row is an undirected edge. A row with a blank target states a node that
    has none.

      tamis graph follows.csv --source from --target to

    Parameters
    ----------
    source
        The column with one end of each edge.
    target
        The column with the other end.
    """
    return Job("graph", file, source, _LAYOUT, shared, label=target)


@app.command(sort_key=7)
def drill(
    file: File,
    /,
    *,
    source: Source,
    value: MaybeColumn = None,
    features: Columns = (),
    target: MaybeColumn = None,
    numbers: Switch = False,
    share: Annotated[
        float, Parameter(group=MODEL, metavar="SHARE", validator=validators.Number(gt=0, lt=0.5))
    ] = 0.2,
    layout: Layout = _LAYOUT,
    shared: Shared = _SHARED,
) -> Job:
    """Plant attacks in a copy of your table, and see what would be caught.

    For a distribution, a mean and a regression:

      tamis drill ratings.csv --source rater --value rating
      tamis drill readings.csv --source sensor --value temp --numbers
      tamis drill sales.csv --source shop --features price --target units

    Parameters
    ----------
    value
        The column of categories, or of numbers.
    features
        For a regression: the columns that predict.
    target
        For a regression: the column to predict.
    numbers
        Take --value as numbers, and attack their mean.
    share
        The share of the sources that attack.
    """
    if features and target and not value:
        return Job("line", file, source, layout, shared, [*features, target], drill_share=share)
    if not value or features or target:
        raise InputError("A drill needs either --value, or --features and --target. See tamis drill --help.")
    if numbers:
        return Job("mean", file, source, layout, shared, [value], drill_share=share)
    return Job("distribution", file, source, layout, shared, label=value, drill_share=share)
