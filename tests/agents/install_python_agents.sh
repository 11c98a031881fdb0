#!/bin/sh
# Installs the agents that come from PyPI, each in a venv of its own, as their pins conflict.
# Their programs are linked from FOLDER/bin.
#
#     install_python_agents.sh PYTHON FOLDER
set -eu
python=$1
mkdir -p "$2/bin"
folder=$(cd "$2" && pwd)

install() {
  program=$1
  shift
  venv=$folder/$program
  [ "$(cat "$venv/installed" 2>/dev/null)" = "$*" ] && return
  "$python" -m venv --clear "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
  ln -sf "$venv/bin/$program" "$folder/bin/$program"
  echo "$*" >"$venv/installed"
}

install aider aider-chat==0.86.2
install interpreter open-interpreter==0.4.3 'setuptools<81'
