"""The commands. They hold no logic of their own."""
