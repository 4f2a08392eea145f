cores: 1
scheduler: greedy  # the only one that follows priorities exactly
nolock: true  # Snakemake's lock outlives kill -9; a campaign has one of its own that does not
rerun-incomplete: true
rerun-triggers: [mtime]
drop-metadata: true
quiet: [rules, progress, host]
