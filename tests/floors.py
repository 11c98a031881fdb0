"""Prints the oldest versions that pyproject.toml allows, as constraints for an installer."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement


def floors():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    lists = [project["dependencies"], *project["optional-dependencies"].values()]
    return {
        requirement.name: bound.version
        for texts in lists
        for requirement in map(Requirement, texts)
        for bound in requirement.specifier
        if bound.operator == ">="
    }


if __name__ == "__main__":
    for name, version in floors().items():
        print(f"{name}=={version}")
