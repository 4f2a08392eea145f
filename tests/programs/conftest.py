import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

from finazsm.engines.programs.connection import ending_programs


@pytest.fixture(autouse=True)
def _programs_end():
    with ending_programs():
        yield


@pytest.fixture
def scripted():
    def name(**code):
        script = str(Path(__file__).with_name("scripted.py"))
        return "program:" + shlex.join([sys.executable, "-SE", script, *map("=".join, code.items())])

    return name


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """Builds one, in a folder whose name would trouble any careless splitting, and gives its name."""
    top = tmp_path_factory.mktemp("examples")

    def built(language):
        if not (shutil.which("make") and shutil.which({"c": "cc", "rust": "rustc"}[language])):
            pytest.skip(f"there is no compiler for {language}")
        if not (folder := top / "it's a.py:b@c, d" / language).exists():
            shutil.copytree(ROOT / "examples/programs" / language, folder, ignore=lambda *_: ["engine"])
            subprocess.run(["make", "-C", folder], check=True, capture_output=True)
        return "program:" + shlex.quote(str(folder / "engine"))

    return built
