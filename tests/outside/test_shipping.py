"""Tests the demo, the release archive with its completions and systemd unit, and the manual's links."""

import json
import re
import subprocess
import tarfile

import pytest
from conftest import BINARY_DIRECTORY, PROJECT_ROOT

PROGRAMS = ["devin-2api", "probe", "protocensus", "protoextract", "upstreamstub"]


def test_demo_streams_same_answer_as_probe(run_program):
    output = run_program(PROJECT_ROOT / "scripts/demo", DEVIN2API_BINARIES=str(BINARY_DIRECTORY)).stdout
    *events, last_event = re.findall(r"^data: (.*)", output, re.MULTILINE)
    answer = "".join(
        choice["delta"].get("content") or "" for event in events for choice in json.loads(event)["choices"]
    )
    assert last_event == "[DONE]"
    assert answer and answer in output, "the answers of probe and the gateway differ"


@pytest.fixture(scope="module")
def release_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("release")
    subprocess.run([PROJECT_ROOT / "scripts/archive", BINARY_DIRECTORY, directory], check=True)
    [archive] = directory.glob("*.tar.gz")
    subprocess.run(["sha256sum", "--check", f"{archive.name}.sha256"], cwd=directory, check=True)
    with tarfile.open(archive) as tar:
        tar.extractall(directory, filter="data")
    return directory / archive.name.removesuffix(".tar.gz")


@pytest.mark.parametrize("program", PROGRAMS)
def test_bash_completes_option(run_program, release_directory, program):
    script = f"""
        source {release_directory}/completions/{program}.bash
        COMP_WORDS=({program} --vers) COMP_CWORD=1
        $(complete -p {program} | grep -oP -- '-F \\K\\S+') {program} --vers {program}
        echo "${{COMPREPLY[*]}}"
    """
    assert run_program("/bin/bash", "-c", script).stdout == "--version\n"
    assert run_program(release_directory / program, "--version").stdout.startswith(program)


def test_systemd_accepts_unit_file(run_program, release_directory, tmp_path):
    installed_path = tmp_path / "home/.cargo/bin/devin-2api"
    installed_path.parent.mkdir(parents=True)
    installed_path.symlink_to(release_directory / "devin-2api")
    verify_command = ["/usr/bin/systemd-analyze", "--user", "verify", release_directory / "devin-2api.service"]
    assert "devin-2api" not in run_program(*verify_command, XDG_RUNTIME_DIR=str(tmp_path)).stderr


def test_manual_links_resolve():
    def list_anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken_links = []
    for page in [*PROJECT_ROOT.glob("*.md"), *PROJECT_ROOT.glob("docs/*.md"), PROJECT_ROOT / "outputs/README.md"]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or anchor and anchor not in list_anchors(target):
                broken_links.append(f"{page.name}: {path}#{anchor}")
    assert broken_links == []
