"""The README's examples run, and the manual's links, commands and options exist."""

import re
import shlex
from functools import partial
from pathlib import Path

import pytest
from saved import run
from typer.main import get_command

import nextplace
from benchmarks.__main__ import SUBCOMMANDS
from nextplace.cli import app

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ |\w+=\S+ )?nextplace (.*)", re.MULTILINE)
QUICKER = {
    "simulate": ["--users", "40", "--places", "200", "--checkins", "2000"],
    "fit": ["--set", "epochs=0"],
    "evaluate": ["--set", "epochs=0"],
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def links(page):
    """Each file of the repository that a page links to, with the anchor in it."""
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(code):
    return [shlex.split(line, comments=True) for line in COMMAND.findall(code)]


@each_page
def test_every_link_leads_somewhere(page):
    for path, anchor in links(page):
        assert path.exists() and (not anchor or anchor in anchors(path)), f"{path.name}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert {path for path, _ in links(README)} >= set(ROOT.glob("docs/*.md"))


@each_page
def test_the_examples_commands_and_options_exist(page):
    text, known = page.read_text("utf-8"), get_command(app).commands
    for _, code in BLOCK.findall(text):
        for name, *words in commands(code):
            options = {flag for each in known[name].params for flag in (*each.opts, *each.secondary_opts)}
            assert {word for word in words if re.match(r"--?[a-z]", word)} <= options, name
    assert set(re.findall(r"python -m benchmarks ([a-z][\w-]*)", text)) <= set(SUBCOMMANDS)


def test_the_readmes_examples_run_and_print_the_columns_shown(tmp_path, monkeypatch):
    """On a smaller city and with no training, so the figures differ."""
    monkeypatch.chdir(tmp_path)
    for name in ("fit", "evaluate"):
        monkeypatch.setattr(nextplace, name, partial(getattr(nextplace, name), settings={"epochs": 0}))
    ran = set()
    for language, code in BLOCK.findall(README.read_text("utf-8")):
        if language == "python":
            exec(code, {})
        for name, *words in commands(code):
            if name == "serve":  # it would not return
                continue
            printed = run(name, *words, *QUICKER.get(name, []))
            ran.add(name)
            if language == "console":
                (header, *rows), (_, shown, *shown_rows) = printed.splitlines(), code.splitlines()
                assert set(shown.split()) <= set(header.split(",")) and len(rows) == len(shown_rows)
    assert ran >= {"predict", "when", "audience", "footfall"}
