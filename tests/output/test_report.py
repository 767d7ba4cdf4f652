"""The HTML report, driven in headless Chromium."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from curved import curved_graph
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

import tearless
from tearless import Graph
from tearless.dag.record import Confidence, Report
from tearless.dag.text import printable
from tearless.report import page, scene, style

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
SIDES = ("left", "right"), ("top", "bottom")
WIDTHS = 1280, 390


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
    def __init__(self, browser, graph, path, width):
        graph.save(path)
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "screen"})
        browser.get(path.as_uri())
        self.browser = browser

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def search(self, text):
        self.browser.execute_script("document.querySelector('#search').value = ''")
        self.find("#search").send_keys(text + Keys.ENTER)

    def sort(self, column):
        self.find(f"#edges th.{column} button").click()

    def rectangles(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])]
            .map((part) => part.getBoundingClientRect()).filter((box) => box.width)"""
        return self.browser.execute_script(script, selector)

    def in_view(self, selector):
        [frame], [box] = self.rectangles("#picture"), self.rectangles(selector)
        return all(frame[a] <= box[a] and box[b] <= frame[b] for a, b in SIDES)

    def texts(self, selector):
        """Of the elements that are not filtered out."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((part) => getComputedStyle(part.closest("tr, g") ?? part).display !== "none")
            .map((part) => part.textContent)"""
        return self.browser.execute_script(script, selector)


@pytest.fixture
def show(browser, tmp_path):
    yield lambda graph, width=1280: Page(browser, graph, tmp_path / "report.html", width)
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_selecting_a_node_highlights_its_causes_and_effects(show, full):
    report = show(full)
    report.find('.node[data-node="0"]').click()
    assert report.texts(".node.selected title") == ["site"]
    assert report.texts(".node.cause title") == ["treated"]
    assert report.texts(".node.effect title") == ["dose", "pressure"]
    assert report.texts(".node.indirect title") == ["pressure"]
    assert len(report.texts(".edge")) == 3
    assert report.texts("#focus .further") == ["Indirect effects: pressure"]
    assert report.find("#shown").text == "Showing 3 of 5 edges: those that lead to or from site."

    report.find("#focus button").click()
    assert report.texts(".node.selected title") == ["treated"]
    assert report.texts(".node.linked title") == ["visits"]
    assert "visits" not in report.texts(".node.effect title")

    report.search("pressure")
    assert report.texts(".entry button") == ["dose", "pressure[t-2]"]
    report.find("#search").send_keys(Keys.ESCAPE)
    assert len(report.texts(".edge")) == 5


def test_only_low_support_makes_an_edge_pale(show, full):
    report = show(full)
    report.search("site")
    script = """return [...document.querySelectorAll("#picture *")]
        .every((shape) => getComputedStyle(shape).opacity === "1")"""
    assert report.browser.execute_script(script)


def test_the_panel_labels_its_numbers_and_names_levels(show, full):
    report = show(full)
    report.search("pressure")
    assert report.texts(".entry p")[:2] == [
        "One more unit of dose lowers pressure by 1.2.",
        "strength 0.60 · link support 95% · direction support 80%",
    ]
    for end in "treated", "visits":  # An undecided edge's weight holds from one end only.
        report.search(end)
        assert report.texts("h4.linked + .entry p") == [
            "treated = yes rather than no goes with higher visits.",
            "strength 0.30 · link support 60%",
        ]
    assert report.texts('[data-node="1"] text') == ["treated", "(yes vs no)"]


def test_sentences_give_a_two_valued_column_its_own_step(show):
    rng = np.random.default_rng(0)
    dose = rng.choice([10, 30], 4000)
    cured = np.where(rng.random(4000) < dose / 100, "yes", "no")
    graph = Graph.from_edges([("dose", "cured")]).refit({"dose": dose, "cured": cured})
    gain = 100 * np.mean(cured[dose == 30] == "yes") - 100 * np.mean(cured[dose == 10] == "yes")
    [said] = show(graph).texts("td.meaning")
    assert said.startswith("dose = 30 rather than 10 raises the chance of cured = yes")
    assert f"by {gain:.0f} percentage points" in said


def test_an_arrow_that_the_resamples_dispute_is_not_shown_as_sure(show, full):
    disputed = full.links[1]._replace(confidence=Confidence(1, 0.24, 0.42, 0.34, None, None))
    report = show(replace(full, links=(disputed,)))
    assert report.find(".edge path").get_attribute("stroke-dasharray")
    assert "direction uncertain" in report.find("#legend").text
    assert report.texts("#edges td.direction")[0].startswith("uncertain")
    assert report.texts("#edges td.support") == ["100%"]
    [votes] = report.texts("#edges td.forward")
    assert " ".join(votes.split()) == "24% 42% reversed, 34% undecided"
    report.search("dose")
    assert "link support 100% · direction support 24% (uncertain)" in report.texts(".entry")[0]
    assert report.texts("#edges td.meaning") == ["Higher dose goes with lower pressure."]


def test_the_filter_says_what_it_hides_and_spares_the_panel_and_the_printout(show, full):
    report = show(full)
    report.find("#cut").send_keys(Keys.RIGHT * 92)
    assert report.texts("#edges td.support") == ["95%", "100%", ""]
    assert len(report.texts(".edge title")) == 3
    told = "Showing 3 of 5 edges: those with a link support of 92% or more."
    assert report.find("#shown").text == report.find("#filtered").text == told
    Select(report.find("#measure")).select_by_visible_text("strength")
    report.find("#cut").send_keys(Keys.END)
    report.search("pressure")
    assert report.texts(".entry button") == ["dose", "pressure[t-2]"]
    assert "hidden by the filter" in report.texts(".entry")[1]

    report.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    assert len(report.texts(".edge")) == len(report.texts("#edges td.source")) == 5
    assert not report.find("#filtered").is_displayed()


@pytest.mark.parametrize("width", WIDTHS)
def test_the_table_starts_with_the_strongest_and_sorts_numbers_as_numbers(show, width):
    weights = {"b": 9, "a10": -20, "a9": 100, "c": None}
    report = show(Graph.from_edges([(name, "y", x) for name, x in weights.items()]), width)
    assert report.texts("#edges td.source") == ["a9", "a10", "b", "c"]
    for column, expected in [
        ("weight", "a9 b a10 c"),
        ("weight", "a10 b a9 c"),
        ("strength", "a9 a10 b c"),
        ("source", "a9 a10 b c"),
    ]:
        report.sort(column)
        assert report.texts("#edges td.source") == expected.split()


@pytest.mark.parametrize("width", [*WIDTHS, 1110])
def test_nothing_is_cut_off_and_the_headings_are_explained_in_sight(show, full, width):
    graph = full.rename({"dose": "a_very_long_name_" * 6, "site": "the site of the first visit"})
    report = show(graph, width)
    cells = report.rectangles(".links :is(th, td), header, li, pre")
    assert 0 <= min(box["left"] for box in cells) < max(box["right"] for box in cells) <= width
    script = """return [...document.querySelectorAll("html, .links")]
        .map((part) => part.scrollWidth - part.clientWidth)"""
    assert not any(report.browser.execute_script(script))
    explained = report.find("#edges dl").text
    headings = "Strength", "Weight", "Link support", "Direction support", "Direction"
    assert all(f"{heading}." in explained for heading in headings)


@pytest.mark.parametrize("width", WIDTHS)
def test_a_large_picture_opens_readable_and_zooms_on_the_chosen_column(show, width):
    report = show(Graph.of(tearless.simulate(d=120, n=3).truth), width)
    scale = "return document.querySelector('.node text').getScreenCTM().a"
    assert scene.NAME_SIZE * report.browser.execute_script(scale) > 11.9
    assert report.find("#more").is_displayed()
    options = report.browser.execute_script("return [...names.values()]")
    assert options == [f"x{j}" for j in range(120)]

    report.search("X10")
    assert report.texts(".node.selected title") == ["x10"]
    sizes = []
    for button in ["fit", *["larger"] * 8, "smaller", "fit"]:
        report.browser.execute_script(f"document.querySelector('#{button}').click()")
        assert report.in_view(".node.selected")
        sizes.append(report.rectangles("#picture svg")[0]["width"])
    assert sizes[8] > 8 * sizes[0]
    assert report.in_view("#picture svg")
    report.search("nothing")
    assert report.find("#shown").text.startswith("No column")


def test_shapes_are_named_and_plotted_and_a_u_neither_raises_nor_lowers(show):
    graph = curved_graph()
    report = show(graph, 390)
    said = dict(zip(report.texts("td.target"), report.texts("td.meaning"), strict=True))
    assert "both rise and fall" in said["square"]
    assert said["skewed"] == "Higher x mostly raises skewed, along a curve."
    assert said["spread"] == "x changes only how much spread varies."
    assert "depends on another cause" in said["product"]
    weights = dict(zip(report.texts("td.target"), report.texts("td.weight"), strict=True))
    assert (weights["square"], weights["spread"]) == ("0.5 mean slope", "")
    assert set(report.texts("td.shape")) == {"curve", "spread", "interaction", "levels"}
    assert report.find('.edge[data-edge="0"] path').get_attribute("stroke") == style.EITHER
    plots = report.browser.find_elements("css selector", "#shapes img")
    assert len(plots) == len(graph.links) - 1
    assert all(plot.get_property("naturalWidth") and plot.rect["width"] > 280 for plot in plots)
    assert "Effects are straight lines" not in report.find("#assumptions").text


def test_options_in_notices_are_code_but_a_users_backticks_stay(show, full):
    notice = "Set aside 'a `b` <i>': it's an index. Pass `types` or `keep_wild`."
    report = show(replace(full, report=replace(full.report, notices=(notice,))))
    assert report.texts("#notices code") == ["types", "keep_wild"]
    assert report.texts("#notices li")[0].startswith("Set aside 'a `b` <i>'")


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
    report.find('.node[data-node="2"]').click()
    assert report.texts(".node title") == [printable(name) for name in graph.names]
    assert report.texts("#focus h3") == [awkward_names[2]]
    assert report.browser.title.startswith("Causal graph")
    assert len(report.browser.find_elements("css selector", "script, img, b")) == 1


def test_a_graph_too_large_to_draw_can_still_be_explored(show):
    report = show(Graph.from_edges([(f"x{j}", f"x{j + 1}") for j in range(scene.MAX_NODES)]))
    assert report.find("#picture img").get_property("naturalWidth") > 0
    assert report.in_view("#picture img")
    assert "each is a dot" in report.find("#intro").text
    report.search("x1")
    assert report.texts(".entry button") == ["x0", "x2"]
    assert not report.rectangles("#picture")
    report.find("#everything").click()
    assert report.in_view("#picture img")


def test_a_graph_without_edges_says_why(show):
    report = show(tearless.learn(np.random.default_rng(0).normal(size=(200, 2))))
    assert "In 200 rows, no link stands out from chance" in report.find("#empty").text
    report.find("#cut").send_keys(Keys.END)
    report.find(".node").click()
    assert report.texts("#focus p") == ["No arrow shows any."] * 2


def test_the_command_keeps_a_refusal_and_an_order_of_levels():
    options = {"header": False, "keep_wild": False, "types": {"size": ["s", "m"]}}
    command = "tearless fit FILE --no-header '--types=size=s<m' -o report.html"
    assert page.repeat.command(Report(options)) == command


def test_the_page_names_its_file_and_its_code_writes_it_again(chain_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file, written = tmp_path / "-my <data>.csv", tmp_path / "report.html"
    chain_data.rename(columns={"a": "it's <a>, really"}).to_csv(file, index=False)
    graph = tearless.learn(
        file,
        published=True,
        lambda1=0.05,
        drop=["far apart"],
        types={"c": "continuous"},
        knowledge=tearless.Knowledge(
            tiers=[["c"], ["it's <a>, really", "b"]], required=[("c", "b")]
        ),
    )
    html = page.write(graph)
    assert "<h1>Causal graph of -my &lt;data&gt;.csv</h1>" in html
    assert tmp_path.name not in html
    call, command = (unescape(part.split("</code>")[0]) for part in html.split("<pre><code>")[1:])
    exec(call, {})
    assert written.read_text(encoding="utf-8") == html
    written.unlink()
    subprocess.run([sys.executable, "-m", *shlex.split(command)], check=True)
    assert written.read_text(encoding="utf-8").split("<pre>")[0] == html.split("<pre>")[0]
