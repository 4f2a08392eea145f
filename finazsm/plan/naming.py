"""A case's id, which also names its file."""

from finazsm.plan.model import Setup
from finazsm.plan.universe import slug


def case_id(setup: Setup, last_word: str = "") -> str:
    """What it measures in words, the last of which is usually its subject; then the digest of all that."""
    words = setup.scenario, setup.dataset, setup.bars, setup.work.name, setup.cache_mode
    return "-".join([*(slug(str(word)) for word in (*words, last_word or setup.subject)), setup.digest[:10]])
