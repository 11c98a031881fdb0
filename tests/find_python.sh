#!/bin/sh
# Prints the path of a Python of this version: the one on PATH, or else conda-forge's, put in FOLDER.
#
#     find_python.sh VERSION FOLDER
set -eu
where='import sys; print(sys.executable)'

# Run, not just looked up: a pyenv shim is on PATH for versions that it will not start.
"python$1" -c "$where" 2>/dev/null && exit

if [ ! -x "$2/bin/python" ]; then
  command -v micromamba >/dev/null || { echo "Put python$1 or micromamba on PATH." >&2; exit 1; }
  micromamba create --yes --quiet --prefix "$2" --override-channels --channel conda-forge \
    "python=$1" >&2
fi
"$2/bin/python" -c "$where"
