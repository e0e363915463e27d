"""The manual's examples, page by page, in a folder that holds only `docs/examples`.

An `sh` block is run, at a small scale. So is a `python` block. A block whose first line is a file's name is saved as
that file. A `shell` block needs a cluster, a GPU or an installation, so its commands are only parsed.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from skillgraft.cli.configuration import Configuration
from skillgraft.cli.main import CONFIGURED_COMMANDS, make_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOW_PAGES = {"README.md", "runs-and-reports.md"}
SMALL = {"fit": ["--data.total_frames=300"], "run": ["--scale=0.002"], "render": ["--steps=2"]}


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(text):
    lines = (shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines())
    return [words[1:] for words in lines if words[:1] == ["skillgraft"]]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in SLOW_PAGES))
        for page in PAGES
        if any(language in ("sh", "python") for language, _ in blocks(page))
    ],
)
def test_a_pages_examples_run(command, tmp_path, monkeypatch, page):
    monkeypatch.chdir(shutil.copytree(ROOT / "docs" / "examples", tmp_path / "home"))
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path.cwd())])
    for language, text in blocks(page):
        if name := re.match(r"# (\w[\w-]*\.\w+)\n", text):
            Path(name[1]).write_text(text, "utf-8")
        elif language == "python":
            exec(text, {})
        elif language == "sh":
            for words in commands(text):
                result = command(*words, *([] if "--model.help" in words else SMALL.get(words[0], [])))
                assert result.status == 0 or "libegl1" in result.err, (words, result.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_other_commands_parse_and_its_links_lead_somewhere(page):
    for words in (words for language, text in blocks(page) if language == "shell" for words in commands(text)):
        if words[0] in CONFIGURED_COMMANDS:
            assert Configuration().parse(words[1:])["data"]["env"]
        else:
            assert make_parser().parse_args(words).command == words[0]
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not heading or re.search(rf"^#+ {heading.replace('-', '.{1,2}')}$", path.read_text("utf-8"), re.I | re.M)


def test_the_example_objective_is_under_forty_lines():
    (objective,) = (text for _, text in blocks(ROOT / "docs" / "extending.md") if "(Objective)" in text)
    assert len(objective.splitlines()) < 40
