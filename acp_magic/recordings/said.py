"""What a client's answers have held, as an answer may go into another conversation's prompt."""

from acp_magic.core.places import COPIES
lazy from acp_magic.recordings.secrets import Secret


class Said:
    def __init__(self) -> None:
        self.secrets: dict[Secret, None] = {}
        #: The folder that each private copy stands for.
        self.copies: dict[str, str] = {}

    def without_copies(self, prompt: str) -> str:
        """As it would be if those answers had been replayed."""
        for copy, folder in sorted(self.copies.items(), reverse=True) if COPIES in prompt else ():
            prompt = prompt.replace(copy, folder)
        return prompt
