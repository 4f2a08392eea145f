cores: 1
scheduler: greedy  # the only one that follows priorities exactly
nolock: true  # Snakemake's lock outlives kill -9; a campaign has one of its own that does not
# Every output appears whole or not at all, so Snakemake must neither doubt nor delete one.
ignore-incomplete: true
keep-incomplete: true
rerun-triggers: [mtime]
drop-metadata: true
quiet: [rules, progress, host]
