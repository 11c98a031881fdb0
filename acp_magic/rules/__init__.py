"""The permission rule language. Allow is narrow and deny is wide."""

from acp_magic.rules.allow import allowing, grants_for
from acp_magic.rules.deny import denying
from acp_magic.rules.rule import Rule, Unenforceable, parse_rules

__all__ = ["Rule", "Unenforceable", "allowing", "denying", "grants_for", "parse_rules"]
