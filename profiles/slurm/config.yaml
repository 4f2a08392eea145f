# What each case asks of Slurm is in rules/measure.smk, where a user's --set-resources cannot wipe it.
executor: slurm
jobs: 16  # nodes at a time
local-cores: 1
keep-going: true  # a lost node costs its case, not the cases still to be sent
latency-wait: 60  # a shared file system shows a node's file late
slurm-init-seconds-before-status-checks: 10

# As in profiles/default.
scheduler: greedy
nolock: true
ignore-incomplete: true
keep-incomplete: true
rerun-triggers: [mtime]
drop-metadata: true
quiet: [rules, host]
