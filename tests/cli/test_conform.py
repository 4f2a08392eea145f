"""An error is not a trading rule."""

ADAPTERS = """import finazsm
def always(w):
    raise KeyError("price")
calls = []
def once(w):
    calls.append(w)
    return always(w) if len(calls) == 1 else finazsm.run("oracle", w)
always.capabilities = once.capabilities = ["exits"]
"""


def test_an_adapter_that_only_raises_is_refused_with_its_error(user):
    user.write("mine.py", ADAPTERS)
    done = user.finazsm("conform", "mine.py:always", status=2)
    assert not done.stdout and "its rules are unknown. It raised KeyError: 'price'" in done.stderr


def test_a_drill_that_raises_neither_differs_nor_conforms(user):
    user.write("mine.py", ADAPTERS)
    said = user.finazsm("conform", "mine.py:once", status=1).stdout
    assert "raised in 1 drill, so its rule there is unknown" in said
    assert "differs" not in said.lower() and "follows" not in said
