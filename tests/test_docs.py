"""The demo runs, the docs' Python examples run in their order on its files, and their links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
GUIDES = """metrics series-models traces tables vae logs sessions sequences synthesis generators synthesis-evaluation
    fusing fusion fused-rows text streaming scale prometheus"""
PAGES = ["README.md", *(f"docs/{name}.md" for name in GUIDES.split())]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    command = [sys.executable, "-m", "telemend", "demo", "-o", folder]
    return folder, subprocess.run(command, capture_output=True, text=True, check=True)


def test_the_demo_finds_what_was_planted(demo):
    folder, ended = demo
    assert all(word in ended.stdout for word in ("3 incidents", "Rebuilt 452 events", "10.0.8.17", "10.0.8.22"))
    assert "new flows make the three attacks equally common" in ended.stdout
    assert re.search(r"Requests to (\w+) fail.*\n1 +\1 ", ended.stdout, re.S)
    assert "warning" not in ended.stderr
    assert "syscall_entry_close" in (folder / "demo-report.html").read_text("utf-8")


@pytest.mark.filterwarnings("error::telemend.TelemendWarning")
@pytest.mark.parametrize("page", PAGES)
def test_examples_run_without_a_warning(page, demo, monkeypatch):
    monkeypatch.chdir(demo[0])
    examples, names = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.S | re.M), {}
    assert examples
    for number, example in enumerate(examples, 1):
        exec(compile(example, f"{page}, example {number}", "exec"), names)


def test_links_lead_to_files():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links
    assert not [(page.name, link) for page, link in links if not (page.parent / link).exists()]
