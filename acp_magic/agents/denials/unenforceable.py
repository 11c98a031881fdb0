"""How a format says that it cannot make the rules hold."""


class Unenforceable(Exception):
    def __init__(self, reason: str, way_out: str) -> None:
        self.reason, self.way_out = reason, way_out
