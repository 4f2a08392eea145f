"""The names that the vectorbt adapters still import from here."""

from finazsm.engines.peers.conversions import AMPLE_CASH, CENTRED, FEES, charged

__all__ = ["AMPLE_CASH", "CENTRED", "FEES", "charged"]
