# From the project's root: micromamba create --yes --file envs/environment.yml
# The packages come through pip, so that they are the same builds as on every other route.
name: finazsm
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - pip:  # paths are relative to this file
      - --constraint constraints.txt
      - ..[talib,slurm]
