"""Rows of the result: each figure beside its baseline, and whether it meets its target."""

import statistics
import time
from dataclasses import dataclass

HEADING = "| Work | Boxwright | Baseline | Its time | Result | Target |\n|---|---|---|---|---|---|"


@dataclass
class Row:
    work: str
    ours: str
    baseline: str = ""
    theirs: str = ""
    result: str = ""
    target: str = ""
    is_met: bool = True

    def __str__(self):
        target = self.target + ("" if self.is_met else ": **missed**")
        return f"| {self.work} | {self.ours} | {self.baseline} | {self.theirs} | {self.result} | {target} |"


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def spread(seconds):
    """The median, and the 10th to 90th percentile."""
    low, *_, high = statistics.quantiles(seconds, n=10, method="inclusive") if seconds[1:] else seconds * 2
    figures = (statistics.median(seconds), low, high)
    if figures[0] < 1:
        return "{:.0f} ms ({:.0f} to {:.0f})".format(*(figure * 1000 for figure in figures))
    return "{:.1f} s ({:.1f} to {:.1f})".format(*figures)


def ratio(work, ours, baseline, theirs, *, most=None, most_at_99=None):
    times = statistics.median(ours) / statistics.median(theirs)
    row = Row(work, spread(ours), baseline, spread(theirs), f"{times:.2f} times")
    if most:
        row.target, row.is_met = f"{most:g}", times <= most
    if most_at_99:
        slowest = [statistics.quantiles(each, n=100, method="inclusive")[-1] for each in (ours, theirs)]
        row.result += f"; 99th percentile {slowest[0] / slowest[1]:.2f}"
        row.target += f"; {most_at_99:g}"
        row.is_met &= slowest[0] / slowest[1] <= most_at_99
    return row


def excess(work, ours, baseline, theirs, *, most):
    more = statistics.median(ours) - statistics.median(theirs)
    return Row(work, spread(ours), baseline, spread(theirs), f"{more:+.2f} s", f"+{most:g} s", more <= most)
