"""Every link in the docs, and every page that the code names, leads somewhere."""

import re
from itertools import pairwise

from markdown_it import MarkdownIt
from support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
GITHUB = MarkdownIt("commonmark").enable("table")


def anchors(tokens):
    """As GitHub makes them from headings. A repeated one gets -1, -2 and so on."""
    found = []
    for opening, inline in pairwise(tokens):
        if opening.type == "heading_open":
            words = "".join(child.content for child in inline.children)
            found.append(re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-"))
    return {name + (f"-{n}" if (n := found[:i].count(name)) else "") for i, name in enumerate(found)}


def targets(tokens):
    children = (child for token in tokens for child in token.children or ())
    links = (child.attrGet("href") or child.attrGet("src") for child in children)
    return [link for link in links if link and "://" not in link]


def broken(pages):
    parsed = {page: GITHUB.parse(page.read_text("utf-8")) for page in pages}
    known = {page: anchors(tokens) for page, tokens in parsed.items()}
    for page, tokens in parsed.items():
        for link in targets(tokens):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and target in known and anchor not in known[target]):
                yield f"{page.name}: {link}"


def test_every_link_and_anchor_resolves():
    assert list(broken(PAGES)) == []


def test_a_missing_page_or_heading_is_found(tmp_path):
    page = tmp_path.resolve() / "a.md"
    page.write_text("# It's `here`\n\n[1](#its-here) [2](a.md#gone) [3](b.md)\n")
    assert list(broken([page])) == ["a.md: a.md#gone", "a.md: b.md"]


def test_the_readme_links_to_every_page():
    linked = targets(GITHUB.parse((ROOT / "README.md").read_text("utf-8")))
    paths = {ROOT / link.partition("#")[0] for link in linked}
    assert [page.name for page in PAGES if page not in paths] == ["README.md"]


def test_every_page_that_the_code_names_exists():
    patterns = "finazsm/**/*.py", "finazsm/**/*.toml", "benchmarks/**/*.py", "examples/**/*.c", "Snakefile"
    texts = (file.read_text("utf-8") for pattern in patterns for file in ROOT.glob(pattern))
    named = {page for text in texts for page in re.findall(r"docs/[\w/-]+\.md", text)}
    assert named and [page for page in named if not (ROOT / page).exists()] == []
