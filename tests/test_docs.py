"""The manual against the product: its commands parse, and its links lead somewhere."""

import re
import runpy
import shlex
from collections import Counter
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from seqarena.cli.parser import build_parser
from tests.end_to_end.manual import FENCED

CHECKOUT = Path(__file__).parents[1]
PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")])
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))

# At the start of a line or of a command, after any variables; or by its path.
_ARGUMENTS = re.compile(r"(?:(?:^\$?|[|&;]) *(?:\w+=\S* +)*|bin/)seqarena (?=(.*))", re.MULTILINE)
_LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)")


def commands(text):
    """The arguments of each `seqarena` in the fenced blocks, up to a pipe, a redirection or a comment."""
    blocks = [
        block.replace("\\\n", " ") for language, block in FENCED.findall(text) if language not in ("python", "text")
    ]
    for line in (line for block in blocks for line in _ARGUMENTS.findall(block)):
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        yield list(takewhile(lambda word: not re.fullmatch("[|&;<>]+", word), words))


def refused(text):
    parser, found = build_parser(), []
    for arguments in commands(text):
        try:
            parser.parse_args(arguments)
        except SystemExit as ending:
            found += [shlex.join(arguments)] if ending.code else []  # --help ends well
    return found


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ +(.*)", FENCED.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", _LINK.sub("", heading).lower()).replace(" ", "-") for heading in headings)
    return {f"{slug}-{repeat}" if repeat else slug for slug, count in counts.items() for repeat in range(count)}


def broken_links(page):
    prose = re.sub(r"`[^`]*`", "", FENCED.sub("", page.read_text(encoding="utf-8")))
    found = []
    for link in _LINK.findall(prose):
        if (parts := urlsplit(link)).scheme:
            continue
        target = page.parent / unquote(parts.path) if parts.path else page
        if not target.exists() or (parts.fragment and target.suffix == ".md" and parts.fragment not in anchors(target)):
            found.append(link)
    return found


@every_page
def test_every_command_parses(page):
    assert refused(page.read_text(encoding="utf-8")) == []


@every_page
def test_every_relative_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_the_page_of_commands_is_what_the_code_generates():
    generator = runpy.run_path(str(CHECKOUT / "docs" / "generate.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "run python docs/generate.py"


def test_the_readme_leads_to_every_page():
    linked = {(CHECKOUT / urlsplit(link).path) for link in _LINK.findall((CHECKOUT / "README.md").read_text())}
    assert set(CHECKOUT.glob("docs/**/*.md")) <= linked


def test_a_wrong_command_is_found_however_it_is_written():
    text = """seqarena in prose
```sh
seqarena --help  # it's fine
A=1 seqarena run a.csv \\
  --set 'families={a: b}' --colour | head
cd there && .venv/bin/seqarena nothing > out.txt
seqarena models; seqarena rollback
```
"""
    assert refused(text) == ["run a.csv --set 'families={a: b}' --colour", "nothing", "rollback"]


def test_a_wrong_link_is_found(tmp_path):
    (tmp_path / "other.md").write_text("# Limits, and `keys`\n```sh\n# comment\n```\n")
    (page := tmp_path / "page.md").write_text(
        "# Top\n[a](other.md#limits-and-keys) [b](#top) [c](https://example.org/x) `[d](code)`\n"
        "[`e`](other.md#comment) [f](#bottom) ![g](absent.png)\n"
    )
    assert broken_links(page) == ["other.md#comment", "#bottom", "absent.png"]
