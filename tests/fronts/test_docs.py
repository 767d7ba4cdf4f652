"""The examples of the README and the manual run, each page from top to bottom."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tearless.cli import main

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^ *(?:\$ )?(?:\.venv/bin/)?(tearless .*)", re.MULTILINE)


def examples(page):
    """(language, code) in order. Of a shell block, only the `tearless` lines count."""
    for indent, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            yield language, re.sub(f"(?m)^{indent}", "", text)
        elif language in ("console", "sh", "bash"):
            yield from (("sh", line) for line in COMMAND.findall(text.replace("\\\n", " ")))


def run_command(line):
    words = shlex.split(line, comments=True)
    if any(word.startswith((">", "2>", "|", "&&")) for word in words):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        shell = ["bash", "-o", "pipefail", "-c", line]
        return subprocess.run(shell, env=os.environ | {"PATH": path}).returncode
    with pytest.raises(SystemExit) as stop:  # In this process, which saves the start-up.
        main(words[1:])
    return stop.value.code or 0


PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if any(examples(page))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for language, code in examples(page):
        code = re.sub(r"(?<=bootstrap[= ])100\b", "10", code)  # Only for the tests' time.
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            assert run_command(code) == 0, code


def test_the_example_table_is_what_its_script_makes(tmp_path):
    script = shutil.copy(ROOT / "examples/make_greenhouse.py", tmp_path)
    subprocess.run([sys.executable, script], check=True)
    made = (tmp_path / "greenhouse.csv").read_text()
    assert made == (ROOT / "examples/greenhouse.csv").read_text()
