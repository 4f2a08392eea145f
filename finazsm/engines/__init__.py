"""The adapter protocol, the registry, and one module or folder per engine."""
