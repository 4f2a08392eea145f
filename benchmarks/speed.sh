#!/usr/bin/env bash
# The comparisons behind docs/performance.md. Usage: speed.sh LONG_SERIES, on an idle machine.
set -uo pipefail
data=$1
export BENCH_CPUS=1

compare() {
  echo "\$ BENCH_CPUS=$BENCH_CPUS finazsm compare $*"
  finazsm compare "$@" 2>/dev/null
}

for allocator in default raised; do
  for ours in VTA_PIPELINE FUSED; do
    compare VECTORBT $ours --data "$data" --allocator $allocator --rounds 10
    compare VECTORBT $ours --data "$data" --allocator $allocator --rounds 6 --bars 100000 --candidates 1000
  done
done
for strategy in P02 P04 P06 P11; do
  compare VECTORBT FUSED --data "$data" --strategy $strategy --rounds 6
done
compare "$(dirname "$0")/yardsticks.py:plain_pass" VTA_PIPELINE --data "$data" --rounds 10
for bars in 1000000 10000000; do
  compare VTA_PIPELINE FUSED --bars $bars --rounds 6
done
BENCH_CPUS=2 compare VTA_PIPELINE_SERIAL VTA_PIPELINE --data "$data" --bars 100000 --candidates 10000 --rounds 6
