"""The commands, each a function from its words to a `Job`.

A command imports its analysis itself, so that help is quick and no command pays for another's statistics.
Help is shown line for line, so its text is wrapped for a terminal of 80 columns.
"""

from cyclopts import App, Parameter

from tamis import __version__
from tamis._cli.commands.audit import audit
from tamis._cli.commands.classify import classify
from tamis._cli.commands.density import density
from tamis._cli.commands.distribution import distribution
from tamis._cli.commands.drill import drill
from tamis._cli.commands.graph import graph
from tamis._cli.commands.mean import mean
from tamis._cli.commands.raters import labels, ratings
from tamis._cli.commands.regress import regress
from tamis._cli.commands.top import top

app = App(
    name="tamis",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    help="""Learn from many data sources when some are bad.

    Name the column that says where each row came from. You get the estimate that
    the good sources alone would give, and which sources stand apart and why.

      tamis audit export.csv --source site --report visits.html
      tamis distribution ratings.csv --source rater --value rating
      tamis mean readings.xlsx --source sensor --value temp --report out.html

    Each command's --help has more examples.
    """,
)
for place, command in enumerate(
    [audit, distribution, top, density, mean, regress, classify, labels, ratings, graph, drill]
):
    app.command(command, sort_key=place)
