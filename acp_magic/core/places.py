"""Where we keep files of our own."""

lazy import platformdirs

#: How our temporary files and folders begin. Each belongs to one run, or to none.
COPIES, SCRATCH, GIT = "acp-magic-copies-", "acp-magic-scratch-", "acp-magic-git-"


def state_folder() -> str:
    return platformdirs.user_state_dir("acp-magic")
