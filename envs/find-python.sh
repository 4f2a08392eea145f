#!/usr/bin/env bash
# Print the first of the given Python versions that this machine has, on the PATH or in pyenv.
for version in "$@"; do
  for python in "python$version" "${PYENV_ROOT:-$HOME/.pyenv}"/versions/"$version".*/bin/python; do
    "$python" -c 'import ensurepip, sys; print(sys.executable)' 2>/dev/null && exit 0
  done
done
exit 1
