#!/bin/sh
# Installs the agents that come from PyPI, each in a venv of its own, as their pins conflict.
# Neither installs on our Python, so each gets the version that its install hint names.
# Their programs are linked from FOLDER/bin.
#
#     install_python_agents.sh UV FOLDER
set -eu
uv=$1
mkdir -p "$2/bin"
folder=$(cd "$2" && pwd)

install() {
  wanted=$*
  program=$1
  version=$2
  shift 2
  venv=$folder/$program
  [ "$(cat "$venv/installed" 2>/dev/null)" = "$wanted" ] && return
  python=$("$(dirname "$0")/../find_python.sh" "$version" "$folder/python$version")
  "$uv" venv --quiet --clear --no-project --python "$python" "$venv"
  "$uv" pip install --quiet --compile-bytecode --python "$venv" "$@"
  ln -sf "$venv/bin/$program" "$folder/bin/$program"
  echo "$wanted" >"$venv/installed"
}

install aider 3.12 aider-chat==0.86.2
install interpreter 3.11 open-interpreter==0.4.3 'setuptools<81'
