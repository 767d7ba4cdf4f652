"""How the outer iterations drove h to zero, and what that cost in score."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tearless.dag.record import Record
from tearless.errors import InputError
from tearless.report import style
from tearless.report.plots.canvas import Canvas, Margins


def paint(graph: Record, canvas: Canvas) -> Axes:
    report = graph.report
    if not report.steps:
        raise InputError("No outer iteration made this graph, so there is no convergence to plot.")
    ax, _ = canvas.axes(340, 190, Margins(62, 70, 70, 30))
    steps = range(1, len(report.steps) + 1)
    tolerance = report.settings.get("h_tol")
    # A logarithmic axis has no place for 0, which is an exact DAG.
    floor = min((h for h in (*(step.h for step in report.steps), tolerance) if h), default=1) / 10
    h = [max(step.h, floor) for step in report.steps]
    lines = ax.semilogy(steps, h, "o-", color=style.POSITIVE, label="h, the weight of cycles")
    if h[-1] == floor:
        ax.annotate("0", (steps[-1], floor), (6, 4), textcoords="offset points")
    if tolerance:
        lines.append(ax.axhline(tolerance, color=style.BORDER, linestyle=":", label="h_tol"))
    ax.set(xlabel="outer iteration", xlim=(0.5, len(steps) + 0.5))
    ax.set_ylabel("h", color=style.POSITIVE)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))

    right = ax.twinx()
    F = [step.F for step in report.steps]
    lines += right.plot(steps, F, "s--", color=style.NEGATIVE, markersize=5, label="F, the score")
    right.set_ylabel("F", color=style.NEGATIVE)
    for axes in (ax, right):
        axes.spines[:].set_color(style.BORDER)
        axes.spines["top"].set_visible(False)
    ax.legend(
        handles=lines, loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=3, frameon=False
    )
    outcome = "Converged" if report.converged else "Did not converge"
    ax.set_title("Stopped at the time limit" if report.timed_out else outcome, loc="left")
    return ax
