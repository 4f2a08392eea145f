"""A campaign's folder: freezing, resuming, the log, results and the audit."""
