#!/usr/bin/env bash
# Build VectorTA with its AVX2 kernels into an environment of its own.
# Usage: build-avx2.sh PYTHON ENV_DIR [WORK_DIR]. Needs cargo. A finished wheel in WORK_DIR is reused.
set -euo pipefail

python=$1
env=$(realpath -m "$2")
work=$(realpath -m "${3:-build/vector-ta}")
constraints=$(dirname "$(realpath "$0")")/constraints.txt

"$python" -m venv "$env"
export PATH="$env/bin:$PATH"
pip install --quiet -c "$constraints" maturin numpy pyarrow

if ! compgen -G "$work/wheels/*.whl" >/dev/null; then
  command -v cargo >/dev/null || { echo "cargo not found: install Rust, then run this again." >&2; exit 2; }
  pip download --quiet -c "$constraints" --no-deps --no-binary vector-ta --no-build-isolation -d "$work" vector-ta
  mkdir -p "$work/source"
  tar -xf "$work"/vector_ta-*.tar.gz -C "$work/source" --strip-components 1
  # The AVX kernels sit behind a nightly gate; these two settings open it on a stable toolchain.
  export RUSTC_BOOTSTRAP=1
  export RUSTFLAGS="--cfg rustc_is_nightly -C target-cpu=x86-64-v3"
  (cd "$work/source" && maturin build --release --features python,nightly-avx --compatibility linux \
    --interpreter "$env/bin/python" --out "$work/wheels")
fi

pip install --quiet --no-deps --force-reinstall "$work"/wheels/*.whl
python -c 'import numpy, vector_ta; vector_ta.sma(numpy.ones(64), 8, kernel="avx2")'
echo "VectorTA with AVX2 is in $env"
