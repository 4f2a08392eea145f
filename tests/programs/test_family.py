"""Finding the processes that a program has started."""

import os
import subprocess
import time

from finazsm.engines.programs.family import MARK, Family, environment, new_mark


def orphan(command, **variables):
    script = f"(setsid {command} >/dev/null & echo $!)"
    return int(subprocess.check_output(script, shell=True, env=os.environ | variables))


def test_an_orphan_is_found_while_it_loads_another_program():
    for _ in range(100):
        family = Family(mark := new_mark())
        pid = orphan(f"{'env ' * 30}sleep 5", **{MARK: mark})
        assert pid in family.members()
        family.kill()


def test_another_familys_orphan_is_left_alone():
    family, other = Family(new_mark()), Family(mark := new_mark())
    pid = orphan("sleep 5", **{MARK: mark})
    family.kill()
    assert other.members()[pid].state != b"Z"
    other.kill()


def test_a_process_with_no_variables_is_not_waited_for(monkeypatch):
    with subprocess.Popen(["/bin/cat"], env={}, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cat:
        os.write(cat.stdin.fileno(), b"x")
        assert cat.stdout.read(1) == b"x"
        monkeypatch.setattr(time, "sleep", None)
        assert environment(cat.pid) == b""
