"""No peer tries the network, when it is imported or run. Sockets that native code opens are not seen."""

import os
import socket
import subprocess
import sys

import matplotlib
import pytest
from support import ROOT

from finazsm.engines import environment, registry
from finazsm.engines.builtin import BUILTINS

pytestmark = pytest.mark.engine
#: The first form of each.
PEERS = sorted(
    {row.engine: name for name, row in reversed(BUILTINS.items()) if row.races and not row.own}.values()
)
#: Each attempt fails before it is made. It is listed too, since a check for updates swallows the error.
WATCHED = """
import sys, threading

attempts = []
EVENTS = "socket.connect", "socket.send", "socket.getaddrinfo", "socket.gethostby", "urllib.Request"

def refuse(event, arguments):
    if event.startswith(EVENTS):
        attempts.append(event)
        raise OSError(event)

sys.addaudithook(refuse)
{}
for thread in set(threading.enumerate()) - {{threading.current_thread()}}:
    thread.join(1)
print("\\nattempts:", *attempts)
"""
#: PyBroker imports yfinance, which connects through libcurl.
NO_CURL = """
import curl_cffi
curl_cffi.Curl.__init__ = lambda *_, **__: refuse("socket.connect by libcurl", ())
"""
BACKTEST = """
from finazsm.engines.registry import load
from finazsm.language.model import Strategy
from finazsm.market.synthetic import synthetic
from finazsm.trading.contract import Terms

strategy = Strategy.of("sma-cross")
engine = load({!r})(Terms()).expecting(strategy)
assert len(engine.backtest(engine.convert(synthetic(400)), strategy)["bar"])
"""


def attempts(code, home, python=sys.executable):
    """In a fresh home, with nothing that says CI: either can make a library leave out its check."""
    env = {"HOME": home, "TMPDIR": home, "PYTHONPATH": ROOT, "MPLCONFIGDIR": matplotlib.get_cachedir()}
    env |= {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    command = [python, "-c", WATCHED.format(code)]
    done = subprocess.run(command, env=env, cwd=home, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.rpartition("attempts:")[2].split()


@pytest.mark.parametrize("name", PEERS)
def test_a_peer_never_tries_the_network(name, tmp_path):
    try:
        registry.check_installed(name)
    except registry.Unavailable as error:
        pytest.skip(str(error))
    code = NO_CURL * (name == "PYBROKER") + BACKTEST.format(name)
    assert attempts(code, tmp_path, environment.interpreter(name)) == []
    assert name != "PYBROKER" or not list(tmp_path.iterdir())  # it has caches, which must stay off


def test_an_attempt_is_seen_even_if_its_error_is_swallowed(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as own:
        connect = f"socket.socket().connect({own.getsockname()})"
        code = f"import contextlib, socket\nwith contextlib.suppress(OSError): {connect}"
        assert attempts(code, tmp_path) == ["socket.connect"]
