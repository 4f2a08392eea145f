"""The trading contract: indicators, strategies, the ledger and the oracle."""
