"""The commands that the README and the tutorial show, taken from those pages."""

import re

import harness
import kept
from harness import BUILD, ROOT
from manual.steps import TUTORIAL, as_a_reader_types, run_tutorial, steps_in
from real import delays
from viz.pages import Page


def words_in(lines):
    """Less what differs from run to run: numbers, addresses, and rows that are ranked by time."""
    steady = [line for line in lines if not re.match(r" *[\d.]+ [nµm]?s ", line)]
    return set(re.findall(r"[A-Za-z_:]{3,}", re.sub(r"fn_\w+", "fn_", "\n".join(steady))))


def outline(page):
    return [re.sub(r":\d+", ":PORT", label) for label in Page(page).labels]


def test_the_readme_s_commands_explain_a_running_server_and_draw_the_demo(tmp_path):
    explain, demo, *tests = (step.command for step in steps_in((ROOT / "README.md").read_text()))
    assert tests == ["make test"]

    program, target = demo.split()
    assert program == "make"
    # All is built already, and other tests are running it.
    harness.make(target, f"BUILD={BUILD}", "MAKE=true", f"PAGE={tmp_path}/demo.svg")
    assert "Hello_Impl::say_hello" in Page(tmp_path / "demo.svg").labels

    with delays.tiers(tmp_path) as running, delays.visitors(running[0].port):
        ports = iter(server.port for server in running)
        program, *words = re.sub(r"\d+", lambda _: str(next(ports)), explain).split()
        assert program == "heddle"
        said = harness.heddle(*words, cwd=tmp_path).stdout
    assert re.search(r"^nginx +GET .*^Of \S+ \S+, \d+% was spent ", said, re.MULTILINE | re.DOTALL)
    assert "redis-server" in Page(tmp_path / "explain.svg").text


def test_the_readme_s_picture_is_the_page_of_its_command():
    readme = (ROOT / "README.md").read_text()
    page = Page(ROOT / re.search(r'src="(.*?)"', readme)[1])
    assert steps_in(readme)[0].shown[-1] in page.text


def test_the_tutorial_prints_what_it_shows_and_finds_its_answer(tmp_path):
    # Other builds inline other functions, and so differ in the frames that lack a symbol or a call.
    is_the_same_redis = " v=7.0." in harness.run("redis-server", "--version").stdout
    for step, output in run_tutorial(tmp_path):
        shown = [line for line in step.shown
                 if is_the_same_redis or not re.search(r"aeMain|::fn_|\[recovered]", line)]
        assert words_in(shown) <= words_in(output.splitlines()), step.command
    assert Page(tmp_path / "figure.svg").has_in_order("::setCommand", "fdatasync", "write 5 B")


def test_the_tutorial_s_commands_draw_the_committed_figure(tmp_path):
    [trace] = kept.traces("tutorial")
    [typed] = [step.typed for step in steps_in(TUTORIAL.read_text())
               if step.command == "graphsh second.heddle"]
    harness.graphsh(trace, input=as_a_reader_types(typed, trace), cwd=tmp_path)
    assert outline(tmp_path / "figure.svg") == outline(ROOT / "doc/tutorial.svg")
