"""The look that the pictures share. Matplotlib's global settings are left alone."""

from typing import Any

from matplotlib.axes import Axes

# Blue against orange stays distinct under the common kinds of colour blindness.
ESTIMATE = "#14608c"
POOLED = "#c9861a"
FLAGGED = "#c2372c"
MUTED = "#5c6773"
FAINT = "#d5dbe1"

LONGEST_NAME = 22  # characters, so that labels leave room for the picture
# Without this, a name with dollar signs in it would be typeset as a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def prepare(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(which="both", color=FAINT, labelcolor=MUTED)
    ax.set_axisbelow(True)
    return ax


def legend_above(ax: Axes, columns: int = 3, **entries: Any) -> None:
    spacing = {"borderpad": 0, "columnspacing": 1.1, "handletextpad": 0.4, "handlelength": 1.4}
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, frameon=False, **spacing, **entries)
