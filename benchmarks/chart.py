"""The wall times as bars, a panel for each benchmark that the peers ran too."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.readers import HARVESTER
from benchmarks.results import Results

_PANELS = ("deep", "unchanged", "few-changes", "rich", "wide", "wide-https")
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "harvester", "font.size": 9}


def draw(results: Results, path: Path) -> None:
    names = [name for name in _PANELS if name in results.runs]
    with rc_context(_STYLE):
        figure = Figure(figsize=(7.5, 0.4 + 1.15 * len(names)), layout="constrained")
        for name, (axes,) in zip(names, figure.subplots(len(names), sharex=True, squeeze=False), strict=True):
            seconds = {reader: results.median(name, reader).wall for reader in results.runs[name]}
            colours = ["#1f6feb" if reader == HARVESTER else "#afb8c1" for reader in seconds]
            axes.bar_label(axes.barh(list(seconds), list(seconds.values()), color=colours), fmt="%.1f", padding=3)
            axes.set_title(name, loc="left", fontweight="bold", fontsize=10)
            axes.invert_yaxis()
            axes.margins(x=0.08)
            axes.tick_params(length=0, labelbottom=False)
            axes.spines[:].set_visible(False)
        figure.supxlabel("Seconds, from the command's start to its exit", fontsize=9)
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
