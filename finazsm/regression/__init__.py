"""The regression check: a repository's working tree against one of its revisions."""
