"""The HTML report, driven in headless Chromium."""

import os
import shlex
import shutil
import subprocess
import sys
from html import unescape

import pytest
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

import tearless
from tearless import Graph
from tearless.dag.text import printable
from tearless.report import page, scene

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1400,1000"
)


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("Chromium and its driver are not installed.")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * root:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.set_network_conditions(offline=True, latency=0, throughput=0)
        yield browser


class Page:
    def __init__(self, browser, graph, path):
        graph.save(path)
        browser.get(path.as_uri())
        self.browser = browser

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        """Of the elements that are not filtered out."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((part) => getComputedStyle(part.closest("tr, g") ?? part).display !== "none")
            .map((part) => part.textContent)"""
        return self.browser.execute_script(script, selector)


@pytest.fixture
def show(browser, tmp_path):
    yield lambda graph: Page(browser, graph, tmp_path / "report.html")
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_selecting_a_node_highlights_its_causes_and_effects(show, full):
    report = show(full)
    report.find('[data-node="0"]').click()
    assert report.texts(".node.selected title") == ["site"]
    assert report.texts(".node.cause title") == ["treated"]
    assert report.texts(".node.effect title") == ["dose", "pressure"]
    assert report.texts(".node.indirect title") == ["pressure"]
    assert len(report.texts(".edge:not(.dim)")) == 3

    report.find("#focus button").click()
    assert report.texts(".node.selected title") == ["treated"]
    assert report.texts(".node.linked title") == ["visits"]
    assert "visits" not in report.texts(".node.effect title")

    Select(report.find("#node")).select_by_visible_text("pressure")
    assert report.texts("#focus button") == ["dose−1.25", "pressure[t-2]0.25"]
    report.find("#node").send_keys(Keys.ESCAPE)
    assert report.texts(".dim") == []


def test_the_slider_filters_the_picture_and_the_table(show, full):
    report = show(full)
    report.find("#cut").send_keys(Keys.RIGHT * 92)
    assert report.texts("#edges td.support") == ["100%", "95%", ""]
    assert len(report.texts(".edge title")) == 3
    assert report.find("#shown").text == "3 of 5 edges have 92% or more"
    Select(report.find("#measure")).select_by_visible_text("strength")
    report.find("#cut").send_keys(Keys.HOME + Keys.RIGHT * 25)
    assert "pressure" not in report.texts("#edges td.source")
    assert len(report.texts(".edge title")) == 4


def test_the_table_sorts_numbers_as_numbers(show):
    weights = {"b": 9, "a10": -20, "a9": 100, "c": None}
    report = show(Graph.from_edges([(name, "y", weight) for name, weight in weights.items()]))
    for column, expected in [(3, "a9 b a10 c"), (3, "a10 b a9 c"), (1, "a9 a10 b c")]:
        report.find(f"#edges th:nth-child({column}) button").click()
        assert report.texts("#edges td.source") == expected.split()


def test_zooming(show, full):
    report = show(full)
    fitted = report.find("#picture svg").rect["width"]
    report.find("#larger").click()
    assert report.find("#picture svg").rect["width"] > 1.2 * fitted
    report.find("#fit").click()
    assert report.find("#picture svg").rect["width"] == pytest.approx(fitted, abs=2)


def test_notices_assumptions_and_doubtful_links_are_there(show, full):
    report = show(full)
    assert report.texts("#notices li")[:2] == ["7 cells of 'dose' are empty.", *full.edits]
    assumptions = report.find("#assumptions").text
    assert all(words in assumptions for words in ["hidden common cause", "dashed", "lags", "empty"])
    assert report.texts("td.partial_correlation") == ["0.07"]
    assert "55%" in report.texts("td.support")


def test_names_stay_text(show, awkward_names):
    data = tearless.simulate(d=len(awkward_names), n=200).data.set_axis(awkward_names, axis=1)
    graph = tearless.learn(data, knowledge=tearless.Knowledge(required=[awkward_names[2:4]]))
    report = show(graph)
    report.find('[data-node="2"]').click()
    assert report.texts(".node title") == [printable(name) for name in graph.names]
    assert report.texts("#focus h3") == [awkward_names[2]]
    assert report.browser.title.startswith("Causal graph")
    assert len(report.browser.find_elements("css selector", "script, img, b")) == 1


def test_a_graph_too_large_to_draw_can_still_be_explored(show):
    report = show(Graph.from_edges([(f"x{j}", f"x{j + 1}") for j in range(scene.MAX_NODES)]))
    assert report.find("#picture img").get_property("naturalWidth") > 0
    Select(report.find("#node")).select_by_visible_text("x1")
    assert report.texts("#focus button") == ["x0", "x2"]


def test_a_graph_without_edges(show):
    report = show(Graph.from_edges([], names=["a"]))
    report.find("#cut").send_keys(Keys.END)
    report.find(".node").click()
    assert report.texts("#focus p") == ["None known"] * 2


def test_the_command_keeps_a_refusal_and_an_order_of_levels():
    options = {"header": False, "keep_wild": False, "types": {"size": ["s", "m"]}}
    assert page.repeat.command(options) == "tearless fit FILE --no-header '--types=size=s<m'"


def test_the_call_and_the_command_repeat_the_run(chain_data, tmp_path):
    data = chain_data.rename(columns={"a": "it's <a>, really"})
    data.to_csv(tmp_path / "data.csv", index=False)
    graph = tearless.learn(
        data,
        published=True,
        lambda1=0.05,
        drop=["far apart"],
        types={"c": "continuous"},
        knowledge=tearless.Knowledge(
            tiers=[["c"], ["it's <a>, really", "b"]], required=[("c", "b")]
        ),
    )
    blocks = page.write(graph).split("<code>")[1:]
    call, command = (unescape(block.split("</code>")[0]) for block in blocks)
    assert eval(call).links == graph.links
    words = [word.replace("FILE", "data.csv") for word in shlex.split(command)]
    subprocess.run([sys.executable, "-m", *words, "-o", "g.json"], cwd=tmp_path, check=True)
    again = tearless.load(tmp_path / "g.json")
    assert again.report.options.items() >= graph.report.options.items()
    assert again.weights == pytest.approx(graph.weights)
