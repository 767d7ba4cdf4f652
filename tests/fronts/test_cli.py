import io
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
import pytest
from curved import curved_graph

import tearless
from tearless.cli import main
from tearless.dag.record import Confidence

EXAMPLES = Path(__file__).parents[2] / "examples"
COMMAND = [sys.executable, "-m", "tearless"]


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def table(self):
        assert self.code == 0, self.err
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")

    def run(line, terminal=False):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        return Result(stop.value.code or 0, *capsys.readouterr())

    return run


def test_a_piped_fit_is_the_edge_table_of_learn(run):
    result = run("fit greenhouse.csv --drop aphids,sugar --types fertilised=category --penalty 3")
    expected = tearless.learn(
        "greenhouse.csv", drop=["aphids", "sugar"], types={"fertilised": "category"}, penalty=3
    ).edges
    assert result.table.source.tolist() == expected.source.tolist()
    assert result.table.weight.tolist() == pytest.approx(expected.weight.tolist())


def test_the_example_is_recovered(run):
    knowledge = "--knowledge greenhouse_knowledge.txt --require temperature,aphids"
    fit = run(f"fit greenhouse.csv {knowledge} -o g.json")
    assert "missing" in fit.err
    scores = run("compare g.json greenhouse_truth.csv").table.iloc[0]
    assert (scores.errors, scores.tpr, scores.true_edges) == (0, 1, 12)


def test_only_the_given_options_are_reported_under_their_python_names(run):
    run("fit greenhouse.csv --published --lambda1 0.2 --random_state 3 --h-tol 1e-6 -o g.json")
    given = tearless.load("g.json").report.options
    assert given == {"published": True, "lambda1": 0.2, "random_state": 3, "h_tol": 1e-6}


def test_knowledge_flags_and_names_with_commas(run):
    a, noise = np.random.default_rng(0).normal(size=(2, 300))
    pd.DataFrame({"a, in m": a, "b": a + noise}).to_csv("t.csv", index=False)
    for flags, source in [
        ("--tier b --tier '\"a, in m\"'", "b"),
        ("--forbid 'b,\"a, in m\"'", "a, in m"),
        ("--require '\"b -> a, in m\"'", "b"),
    ]:
        [edge] = run(f"fit t.csv {flags}").table.itertuples()
        assert (edge.source, edge.reason) == (source, "knowledge")


def test_the_terminal_view(run):
    out = run("fit greenhouse.csv --bootstrap 5", terminal=True).out
    for words in ("12 edges", "undecided", "100%", "category", "penalty=", "95% interval"):
        assert words in out


def test_the_terminal_shows_the_users_settings_and_not_the_solvers(run):
    default = run("fit greenhouse.csv --restarts 3", terminal=True).out
    assert all(name in default for name in ["restarts=3", "penalty=", "min_correlation="])
    assert not any(name in default for name in ["lambda1", "rho_max", "h_tol", "solver", "refined"])
    published = run("fit greenhouse.csv --published --h-tol 1e-6", terminal=True).out
    assert all(name in published for name in ["lambda1=", "threshold=", "h_tol="])
    assert "rho_max" not in published


def test_the_terminal_tells_how_few_resamples_agree_with_an_arrow(run):
    graph = tearless.Graph.from_edges([("a", "b", 1.0)])
    edge = graph.links[0]._replace(confidence=Confidence(1, 0.24, 0.42, 0.34, 0.5, 1.5))
    graph = replace(graph, links=(edge,))
    graph.save("g.json")
    assert re.search(r"100%.*24% agree", run("convert g.json", terminal=True).out)
    assert "support 100%, this direction only 24%" in str(graph)


def test_the_terminal_names_a_shape_in_place_of_its_mean_slope(run):
    curved_graph().save("g.json")
    out = run("convert g.json", terminal=True).out
    assert re.search(r"x +-> +square +curve +given", out)
    assert "only on how much the effect varies" in out


def test_names_are_neither_markup_nor_escapes(run):
    names = ["[bold]a[/]:smile:", "\x1b]0;b\x07"]
    tearless.simulate(2, 200, degree=1).data.set_axis(names, axis=1).to_csv("t.csv", index=False)
    shown, refused = run("fit t.csv", terminal=True), run("fit t.csv --drop nothing")
    for text in shown.out, refused.err:
        assert names[0] in text
        assert "\x1b]" not in text
        assert "\x07" not in text


def test_an_empty_result_is_explained(run):
    run("simulate --d 3 --degree 0 -o noise.csv")
    result = run("fit noise.csv")
    assert result.table.empty
    assert "no link stands out from chance" in result.err
    assert "--threshold" in run("fit greenhouse.csv --published --threshold 1e6").err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit absent.csv", "absent.csv"),
        ("fit", "FILE"),
        ("fit greenhouse.csv --lamda1 1", "--lambda1"),
        ("fit greenhouse.csv --lambda1 -1", "lambda1"),
        ("fit greenhouse.csv --lags two", "--lags"),
        ("fit greenhouse.csv --method notear", "'notears'"),
        ("fit greenhouse.csv --loss logistic", "logistic"),
        ("fit greenhouse.csv --types sugar", "NAME=VALUE"),
        ("fit greenhouse.csv --forbid sugar", "CAUSE,EFFECT"),
        ("fit greenhouse.csv --tier sugar --knowledge greenhouse_knowledge.txt", "not both"),
        ("fit greenhouse.csv --published --initial-weights greenhouse.csv", "initial_weights"),
        ("fit greenhouse.csv -o ./greenhouse.csv", "replace an input"),
        ("fit absent.csv -o no/folder/g.json", "g.json"),
        ("fit absent.csv -o g.xyz", "extension"),
        ("fit absent.csv -o g.png --kind pie", "pie"),
        ("fit absent.csv -o g.json --kind heatmap", "--kind"),
        ("path greenhouse.csv --lambdas big", "lambdas"),
        ("simulate --d 0", "d must"),
        ("simulate -o t.png", ".csv"),
        ("simulate -o t.csv --truth t.csv", "both"),
        ("effect greenhouse_truth.csv sunlight harvest", "fitted weights"),
        ("convert greenhouse_truth.csv --drop sugar", "--data"),
        ("compare greenhouse_truth.csv absent.json", "absent.json"),
    ],
)
def test_a_refusal_is_one_line_and_exit_code_2(run, line, cause):
    code, out, err = run(f"{line} --no-progress" if line.startswith("fit ") else line)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_a_format_that_refuses_the_graph_loses_no_fit(run):
    code, out, err = run("fit greenhouse.csv -o g.gml -o g.json")
    assert code == 2
    assert "temperature -- aphids" in err
    assert len(out.splitlines()) - 1 == len(tearless.load("g.json").links) == 12
    assert run("convert g.json --member -o g.gml").code == 0
    assert Path("g.gml").exists()


def test_simulate_writes_the_table_and_the_truth_of_python(run):
    expected = tearless.simulate(5, 20, graph="sf", noise="gumbel", random_state=4)
    result = run("simulate --d 5 --n 20 --graph sf --noise gumbel --random-state 4 --truth t.json")
    assert result.table.to_numpy() == pytest.approx(expected.X)
    assert (tearless.load("t.json").weights == expected.weights).all()


def test_effects_and_interventions_on_an_edited_graph(run):
    refit = "greenhouse_truth.csv --data greenhouse.csv"
    value = run(f"effect {refit} irrigation leaf_area").table.value[0]
    assert value == pytest.approx(0.015 * 60, rel=0.1)
    dry, wet = (run(f"sample {refit} --do irrigation={x},variety=plum").table for x in (0, 1000))
    assert set(wet.variety) == {"plum"}
    assert wet.leaf_area.mean() - dry.leaf_area.mean() == pytest.approx(1000 * value, rel=0.1)


def test_an_open_effect_says_so_until_knowledge_settles_it(run):
    run("fit greenhouse.csv -o g.json")
    result = run("effect g.json sunlight temperature")
    assert (result.table.low[0], result.table.undecided[0]) == (0, True)
    assert "open" in result.err
    run("convert g.json --tier sunlight --tier temperature -o settled.json")
    settled = run("effect settled.json sunlight temperature").table
    assert settled.value[0] == pytest.approx(result.table.high[0])


def test_convert_cuts_and_crops(run):
    everything = run("fit greenhouse.csv -o g.json").table
    cut = run("convert g.json --threshold 0.5").table
    assert len(cut) == (everything.standardized.abs() >= 0.5).sum() < len(everything)
    assert set(run("convert g.json --around sugar").table.target) == {"sugar"}


def test_path_writes_the_graph_that_it_marks(run):
    run("simulate --d 6 -o t.csv")
    table = run("path t.csv --lambdas 30,0.1 -o best.json").table
    assert table.best.tolist() == [False, True]
    assert table.edges[1] == len(tearless.load("best.json").links) > table.edges[0]


def test_sampled_names_and_levels_are_no_formulas(run):
    frame = pd.read_csv("greenhouse.csv").rename(columns={"sugar": "=1+1"})
    tearless.learn(frame.replace("plum", '@plum, "red"')).save("g.json")
    table = run("sample g.json").table
    assert "'=1+1" in table
    assert '\'@plum, "red"' in set(table.variety)


def test_the_version(run):
    assert run("--version") == (0, f"tearless {tearless.__version__}\n", "")


def test_a_scheduler_that_does_not_answer(run):
    dask = pytest.importorskip("dask")
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))
        code, _, err = run(f"fit greenhouse.csv --scheduler 127.0.0.1:{ours.getsockname()[1]}")
    assert code == 2
    assert "Cannot reach" in err


def test_standard_input_and_a_closed_pipe(run):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*COMMAND, "fit", "-", "--no-progress", "-o", "g.json"],
        input=run("simulate").out.encode(),
        stdout=writer,
        stderr=subprocess.PIPE,
    )
    os.close(writer)
    assert done.stderr == b""
    assert tearless.load("g.json").links


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full disk")
@pytest.mark.parametrize("line", ["--version", "--help", "convert greenhouse_truth.csv -o g.json"])
def test_a_full_disk_is_one_message(run, line):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, *line.split()], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert done.stderr == b"Error: Cannot write the output. No space left on device.\n"
    assert Path("g.json").exists() == ("-o" in line)


@pytest.mark.skipif(os.name != "posix", reason="opens a terminal")
def test_a_name_that_the_terminal_cannot_encode_is_escaped(run, monkeypatch):
    tearless.Graph.from_edges([("größe", "温度")]).save("g.json")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    screen, terminal = os.openpty()
    subprocess.run([*COMMAND, "convert", "g.json"], stdout=terminal, check=True)
    shown = os.read(screen, 9999)
    os.close(screen), os.close(terminal)
    assert rb"gr\xf6\xdfe" in shown
    assert rb"\u6e29\u5ea6" in shown


@pytest.mark.skipif(os.name != "posix", reason="sends a signal to a process group")
def test_ctrl_c_ends_a_long_run_quietly(run):
    words = ["fit", "greenhouse.csv", "--bootstrap=1000000", "--progress", "--n-jobs=2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A test runner that was started in the background would hand down an ignored SIGINT.
    job = {
        "start_new_session": True,
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    }
    with subprocess.Popen([*COMMAND, *words], **job, **pipes) as process:
        assert any("Resampling" in line for line in process.stderr)
        children = psutil.Process(process.pid).children
        while not any("LokyProcess" in " ".join(child.cmdline()) for child in children()):
            assert process.poll() is None  # Its first worker is yet to start.
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=60) == ("", "")
    assert process.returncode == 130


def test_ctrl_c_in_a_callback_from_c_is_not_lost():
    code = """
import ctypes, signal, time
from tearless import cli

@cli.app.command()
def slow():
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
    for _ in range(300):
        time.sleep(0.1)

signal.signal(signal.SIGINT, signal.default_int_handler)
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", code, "slow"], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")


def test_questions_give_the_answers_of_python(run):
    run("fit greenhouse.csv --knowledge greenhouse_knowledge.txt -o g.json")
    graph, data = tearless.load("g.json"), "greenhouse.csv"
    line = (
        f"effect g.json fertilised harvest --data {data} --given sunlight=..8,variety=plum|cherry"
    )
    given = {"sunlight": (None, 8), "variety": ["plum", "cherry"]}
    expected, row = graph.effect("fertilised", "harvest", given=given, data=data), run(line).table
    assert (row.interval_low[0], row.interval_high[0]) == pytest.approx(expected.interval)
    assert row.adjusted_for[0].split(",") == list(expected.adjusted_for)
    assert "yes against no: " in run(line, terminal=True).out
    assert "holds no rows" in run("effect g.json fertilised harvest").err

    table = run("query g.json fertilised --given harvest=5 --do irrigation=900").table
    expected = graph.query("fertilised", {"harvest": 5}, {"irrigation": 900})
    assert dict(table.to_numpy()) == pytest.approx(expected.to_dict())
    table = run(f"predict g.json {data} variety --probabilities").table
    assert table.to_numpy() == pytest.approx(
        graph.predict(data, "variety", probabilities=True).to_numpy()
    )
    assert run("sample g.json --n 50 --given harvest=5..").table.harvest.min() >= 5
    sets = run("adjustment-sets g.json moisture harvest").table["columns"].fillna("")
    assert set(sets[0].split(",")) == graph.adjustment_sets("moisture", "harvest")[0]

    graph.remove_edge("irrigation", "moisture").save("cut.json")
    result = run(f"check cut.json {data}")
    assert {*result.table.loc[0, ["source", "target"]]} == {"irrigation", "moisture"}
    assert "contradicts" in result.err
