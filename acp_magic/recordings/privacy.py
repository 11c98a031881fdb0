"""What one conversation must keep out of recordings, exports and telemetry."""

from collections.abc import Iterable, Mapping

from acp_magic.core.turn import Turn
lazy from acp_magic.core.codec import encode
lazy from acp_magic.recordings.redaction import Redactor, secrets_in


class Privacy:
    def __init__(self, folder: str, secret_env: list[str]) -> None:
        self.folder, self._secret_env = folder, secret_env
        #: Paths that mean nothing on another machine, with what to write instead.
        self.folders = {folder: "."}
        #: Known secrets that are in no variable here, such as those of a worker.
        self.secrets: dict[str, str] = {}
        # A dict keeps the order, which decides the label of a secret that has two names.
        self._variables: dict[tuple[str, str], None] = {}

    def add_variables(self, *variables: Mapping[str, str]) -> None:
        self._variables |= {pair: None for given in variables for pair in given.items()}

    def _all_secrets(self) -> dict[str, str]:
        return self.secrets | secrets_in(self._variables, self._secret_env)

    def redactor(self, *, paths: bool = True) -> Redactor:
        return Redactor(self.folders if paths else None, self._all_secrets())

    def for_pickle(self, turn: Turn) -> Privacy:
        """With only the secrets that the turn itself holds, so that a pickle leaks no others."""
        narrowed, redactor = Privacy(self.folder, []), self.redactor(paths=False)
        redactor.turn({**encode(turn), "prompt": turn.prompt})
        narrowed.folders = self.folders
        narrowed.secrets = {
            s: label for s, label in self._all_secrets().items() if s in redactor.found
        }
        return narrowed


def shared_redactor(privacies: Iterable[Privacy]) -> Redactor:
    """For a document of many turns: what is private to one agent may be in a prompt to another."""
    distinct = dict.fromkeys(privacies)
    secrets = {secret: label for one in distinct for secret, label in one._all_secrets().items()}
    return Redactor({one.folder: "." for one in distinct}, secrets)
