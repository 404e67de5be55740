"""Whatever points into the manual finds its page and section."""

import re

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "doc").rglob("*.md"))]
SOURCE_FOLDERS = ("collector", "common", "graphsh", "locks", "mk", "packaging", "preload",
                  "samples", "steer", "trace", "viz")


def prose_of(page):
    return re.sub(r"^```(?s:.*?)^```|^    .*", "", page.read_text(), flags=re.MULTILINE)


def links_in(page):
    """Pairs of a file and an anchor, which may be empty."""
    targets = re.findall(r'(?:\]\(|href="|src=")([^)"]+)', re.sub(r"`[^`]*`", "", prose_of(page)))
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in parts]


def anchors_in(page):
    """As GitHub makes them."""
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)]


def test_each_link_leads_to_a_file_and_to_one_section():
    assert [(page.name, file.name, anchor) for page in [*PAGES, ROOT / "CHANGELOG.md"]
            for file, anchor in links_in(page)
            if not file.exists() or anchor and anchors_in(file).count(anchor) != 1] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links_in(PAGES[0])}


def test_the_pages_that_the_source_names_exist():
    named = {name for folder in SOURCE_FOLDERS for file in (ROOT / folder).rglob("*")
             if file.is_file() for name in re.findall(rb"doc/[\w/-]+\.md", file.read_bytes())}
    assert named and [name for name in named if not (ROOT / name.decode()).exists()] == []


def test_the_measurements_have_a_section_for_each_benchmark():
    sections = re.findall(r"^### `(\w+)`", (ROOT / "doc/measurements.md").read_text(), re.MULTILINE)
    assert sorted(sections) == sorted(file.stem
                                      for file in (ROOT / "tests/bench/topics").glob("*.py"))
