"""@pyne

The one script that PyneCore runs, whatever the strategy. Only PyneCore's runner imports it.
"""

from pynecore.lib import script


def on_close() -> None:
    """Each run puts its driver's method in this function's place."""


@script.strategy("finazsm", margin_long=0, margin_short=0)
def main() -> None:
    on_close()
