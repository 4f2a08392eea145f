#!/usr/bin/env bash
# FUSED against the fastest peer: first runs on one core. Usage: speed.sh STOCKS_FOLDER LONG_SERIES
set -uo pipefail
dip=$(dirname "$0")/../examples/strategies/dip.toml
export BENCH_CPUS=1

compare() {
  echo "\$ finazsm compare vectorbt fused --method alone $*"
  finazsm compare vectorbt fused --method alone "$@"
}

compare --data "$2" --rounds 6
compare --data "$1" --portfolio --strategy "$dip" --rounds 6
compare --data "$2" --bars 100000 --candidates 1000 --rounds 5
compare --data "$1" --portfolio --strategy "$dip" --candidates 1000 --rounds 5
