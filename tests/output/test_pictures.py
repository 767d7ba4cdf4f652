import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib.image
import numpy as np
import pytest
from curved import curve, curved_graph, line, term
from matplotlib import pyplot
from matplotlib.colors import to_hex

import tearless
from tearless import Graph, InputError
from tearless.mechanisms import Mechanism
from tearless.mechanisms.laws import Number
from tearless.mechanisms.predictors import Predictor
from tearless.report import labels, scene, style


@pytest.fixture(autouse=True)
def _headless():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def simulated(d, **options):
    graph = Graph.of(tearless.simulate(d=d, n=10, **options).truth)
    names = {name: "Monthly reading " * (j % 6) + name for j, name in enumerate(graph.names)}
    return graph.rename(names)


@pytest.mark.parametrize(
    "options",
    [{"d": 5}, {"d": 30, "degree": 4}, {"d": 40, "degree": 0.4}, {"d": 12, "lags": 2}, {"d": 200}],
)
def test_boxes_stand_apart_and_edges_run_between_them(options):
    graph = simulated(**options)
    drawing = scene.compose(graph)
    x, y, width, height = np.array([box[2:6] for box in drawing.boxes]).T
    apart = (abs(x - x[:, None]) > (width + width[:, None]) / 2) | (
        abs(y - y[:, None]) > (height + height[:, None]) / 2
    )
    assert (apart | np.eye(len(x), dtype=bool)).all()
    assert min(*(x - width / 2), *(y - height / 2)) > 0
    assert max(x + width / 2) < drawing.width
    assert max(y + height / 2) < drawing.height
    boxes = {(box.column, box.lag): box for box in drawing.boxes}

    def distance(point, box):
        return max(abs(point[0] - box.x) - box.width / 2, abs(point[1] - box.y) - box.height / 2)

    for edge, stroke in zip(graph.links, drawing.edges, strict=True):
        source, target = boxes[edge.source, edge.lag], boxes[edge.target, 0]
        assert source.x < target.x
        assert abs(distance(stroke.curve[0], source)) < 3
        assert abs(distance(stroke.heads[0][0], target)) < 3
        for u, v in stroke.curve[3::3]:
            assert not ((abs(u - x) < width / 2 - 2) & (abs(v - y) < height / 2 - 2)).any()
        if note := stroke.note:
            assert not (
                (abs(note.x - x) < (width + note.width) / 2) & (abs(note.y - y) < height / 2)
            ).any()


def test_sign_strength_support_and_doubt_are_drawn(full):
    category, lowers, undecided, lagged, _ = scene.compose(full).edges
    colours = [stroke.look.colour for stroke in (category, lowers, lagged)]
    assert colours == [style.UNSIGNED, style.NEGATIVE, style.POSITIVE]
    assert lowers.look.width > lagged.look.width
    assert category.look.opacity > lagged.look.opacity > undecided.look.opacity
    assert (undecided.look.dashed, undecided.heads, undecided.note.text) == (True, [], "2 (60%)")
    curves, heads = full.plot().collections[:2]
    assert [to_hex(colour) for colour in curves.get_edgecolors()[:2]] == colours[:2]
    assert len(heads.get_paths()) < len(curves.get_paths())


@pytest.mark.parametrize(
    ("function", "weight", "colour"),
    [
        (np.tanh, 0.6, style.POSITIVE),
        (lambda x: np.exp(-x), -1.6, style.NEGATIVE),
        (lambda x: (x + 0.5) ** 2, 1.0, style.EITHER),
        (lambda x: np.sin(2 * x), 0.3, style.EITHER),
    ],
)
def test_a_curve_has_the_colour_of_a_sign_only_if_it_keeps_to_it(function, weight, colour):
    graph = curved_graph()
    law = Number(Predictor((0.0,), (term(curve(0, function)),)), line(0.0))
    links = (graph.links[0]._replace(weight=weight),)
    graph = replace(graph, links=links, mechanisms=(None, Mechanism((0,), law)))
    [stroke] = scene.compose(graph).edges
    assert (stroke.look.colour, stroke.note.text) == (colour, "curve")


@pytest.mark.parametrize(("shift", "colour"), [(5, style.POSITIVE), (1, style.EITHER)])
def test_an_interaction_has_a_sign_only_if_the_other_cause_never_turns_it(shift, colour):
    graph = curved_graph()
    law = Number(
        Predictor((0.0,), (term(curve(0, float), curve(1, lambda z: z + shift)),)), line(0.0)
    )
    graph = replace(graph, mechanisms=(*graph.mechanisms[:-1], Mechanism((0, 2), law)))
    assert [style.colour(graph, edge) for edge in graph.links[-2:]] == [colour, style.EITHER]


@pytest.mark.parametrize("kind", ["graph", "heatmap"])
def test_names_are_drawn_as_text_that_fits(awkward_names, kind):
    names = [*awkward_names, "WWW MMM " * 30]
    ax = Graph.from_edges([(names[0], name) for name in names[1:]]).plot(kind)
    ax.figure.canvas.draw()
    assert {"$a^{b$ $css", "two\\nlines"} <= {text.get_text() for text in ax.texts}
    for text in ax.texts:
        assert all(ax.figure.bbox.contains(*point) for point in text.get_window_extent().corners())


def test_long_names_keep_both_ends():
    for name in ["start " + "middle " * 40 + "end", "start" + "x" * 300 + "end"]:
        lines = labels.wrapped(name)
        assert len(lines) <= 3
        assert (lines[0][:5], lines[-1][-3:]) == ("start", "end")


def test_the_heat_map_has_causes_in_rows():
    ax = Graph.from_edges([("cause", "effect", -2.0)], names=["effect", "cause"]).plot("heatmap")
    rows = {t.get_text(): t.get_position()[1] for t in ax.texts if not t.get_rotation()}
    columns = {t.get_text(): t.get_position()[0] for t in ax.texts if t.get_rotation()}
    (cell,) = ax.collections[0].get_paths()
    assert tuple(cell.vertices[:4].mean(axis=0)) == (columns["effect"], rows["cause"])
    assert to_hex(ax.collections[0].get_facecolors()[0]) == style.NEGATIVE
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("cause", "effect")


def test_convergence_plots_the_steps(full):
    left, right = full.plot("convergence").figure.axes
    assert list(left.lines[0].get_ydata()) == [0.5, 1e-9]
    assert list(right.lines[0].get_ydata()) == [2.0, 2.5]
    with pytest.raises(InputError, match="no convergence"):
        Graph.from_edges([("a", "b")]).plot("convergence")


def test_a_large_graph_becomes_a_heat_map():
    graph = simulated(scene.MAX_NODES + 1)
    assert graph.plot().get_ylabel() == "cause"
    assert "data:image/png" in graph._repr_html_()
    with pytest.raises(InputError, match="around"):
        graph.plot("graph")


def test_very_many_long_edges_are_not_drawn():
    chain = [(j, j + 1) for j in range(299)]
    assert scene.drawable(Graph.from_edges(chain))
    assert not scene.drawable(Graph.from_edges(chain + [(0, j) for j in range(2, 300)]))


def test_the_users_axes_are_used_and_the_text_shrinks_to_fit(full):
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(5, 2))
    assert full.plot(ax=left) is left
    assert max(text.get_size() for text in left.texts) < 5
    assert (pyplot.get_fignums(), len(right.texts)) == ([figure.number], 0)


@pytest.mark.parametrize("kind", ["graph", "heatmap", "convergence"])
def test_files_are_repeatable_and_leave_no_state(full, tmp_path, kind):
    settings = dict(pyplot.rcParams)
    for name in ("a.svg", "b.svg", "a.png"):
        full.save(tmp_path / name, kind)
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()
    words = "".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert ("outer iteration" if kind == "convergence" else "pressure[t-2]") in words
    assert matplotlib.image.imread(tmp_path / "a.png")[..., :3].std() > 0.02
    assert (pyplot.get_fignums(), dict(pyplot.rcParams)) == ([], settings)


def test_a_notebook_shows_names_as_text(awkward_names):
    names = [*awkward_names, "bell\a"]
    page = ElementTree.fromstring(Graph.from_edges([], names=names)._repr_html_())
    titles = [title.text for title in page.findall(".//{*}title")]
    assert titles == [labels.printable(name) for name in names]


def test_pictures_need_no_other_program_and_the_report_no_matplotlib(first_format, tmp_path):
    script = f"""
import sys, tearless
graph = tearless.load({str(first_format)!r})
graph.save("g.html"), graph.save("g.svg"), graph.save("g.csv")
assert not {{"matplotlib", "pandas", "networkx"}} & sys.modules.keys()
graph.save("g.png")
"""
    command = [sys.executable, "-c", "import os; os.environ['PATH'] = ''" + script]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "g.png").exists()
