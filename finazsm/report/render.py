"""The report's files."""

from finazsm.report.results import Results


def render(results: Results) -> dict[str, bytes]:
    """Each file's content, by its path under the campaign's folder."""
    text = "\n".join(str(outcome.speedup) for outcome in results.outcomes).encode()
    return {"report.md": text, "report.html": text}
