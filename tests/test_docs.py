"""The manual's links lead somewhere, and its requests work as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import environment, program

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WHOLE = {"api.md", "rollouts.md", "redis.md", "simulator.md"}
"""Pages whose every block is run here. Of the others, the curl commands are."""


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], link


def test_the_manuals_requests_and_commands_work(start_xapp, redis_server, tmp_path):
    program("curl", "curl")
    xapp, ran = start_xapp("--redis", redis_server.url, "--max-report-age", 60), 0
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    tools = f'curl() {{ command curl -sS --fail-with-body "$@"; }}; redis-cli() {{ command redis-cli -e -p {redis_server.port} "$@"; }}'
    variables = environment(PATH=path, XAPP_URL=xapp.url, REDISCLI_AUTH="redis-password")
    for page in PAGES:
        for language, text in blocks(page):
            if page.name not in WHOLE and not text.startswith("curl "):
                continue
            text = re.sub(r"(http://)?(127\.0\.0\.1|localhost):8080", xapp.url, text)
            text = re.sub(
                r"^xapp serve.*", "", text.replace("redis://127.0.0.1:6379", redis_server.url), flags=re.MULTILINE
            )
            words = [sys.executable, "-c", text] if language == "python" else ["bash", "-ec", f"{tools}\n{text}"]
            result = subprocess.run(words, env=variables, cwd=tmp_path, capture_output=True, text=True, check=False)
            assert result.returncode == 0, f"{page.name}:\n{text}\n{result.stdout}\n{result.stderr}"
            ran += 1
    assert ran > 10
