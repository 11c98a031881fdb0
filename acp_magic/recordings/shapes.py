"""Secrets that are known by their look, whoever they belong to."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int
    #: What to write in its place.
    label: str


class _Shape(NamedTuple):
    name: str
    #: A text with none of these words is not searched, as a search costs far more.
    signs: str
    #: With a group, only that is the secret.
    pattern: str


# JSON and printed strings spell a line break as a backslash and a letter.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_URL_REST = r"[\w%/=&?@.~+-]{8,}(?<![.?])"
_KEY_BEGIN = r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_BASE64 = "[A-Za-z0-9+/=]"
_VALUE = r"""[^\s;&'"`\\]{0,199}[^\s;&'"`\\),]"""

_TOKENS = (
    _Shape("API key", "sk-", r"sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{20,})"),
    _Shape("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"gh[pousr]_[A-Za-z0-9]{20,}"),
    _Shape("GitHub token", "github_pat_", r"github_pat_\w{30,}"),
    _Shape("GitLab token", "glpat-", r"glpat-[\w-]{20,}(?:\.\w+)*"),
    _Shape("Slack token", "xox xapp-", r"(?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{10,}"),
    _Shape("AWS key", "AKIA ASIA", r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _Shape("Google key", "AIza ya29. GOCSPX-", r"(?:AIza|ya29\.|GOCSPX-)[\w-]{28,}"),
    _Shape("Stripe key", "k_live_ k_test_ whsec_", r"(?:[sr]k_(?:live|test)|whsec)_[^\W_]{16,}"),
    _Shape("PyPI token", "pypi-Ag", r"pypi-Ag[\w-]{30,}"),
    _Shape("SendGrid key", "SG.", r"SG\.[\w-]{20,}\.[\w-]{30,}"),
    _Shape("JSON web token", "eyJ", r"eyJ[\w-]{10,2000}+\.eyJ[\w-]{6,}+\.[\w-]{10,}"),
    _Shape(
        "token",
        "hf_ npm_ gsk_ xai- pplx- r8_ shpat_ dop_v1_ dapi AGE-SECRET-KEY-",
        r"(?:hf_|npm_|gsk_|xai-|pplx-|r8_|shpat_|dop_v1_|dapi|AGE-SECRET-KEY-)[A-Za-z0-9]{30,}",
    ),
)
_OTHERS = (
    _Shape(
        "private key",
        "PRIVATE",
        # Code that handles keys has both markers too, with brackets between them.
        rf"{_KEY_BEGIN}(?=[^(){{}}<;]{{0,200}}?{_BASE64}{{12}})(?:(?!-----[BE]|\.\.\.)[^(){{}}<;])"
        rf"{{12,20000}}+-----END [A-Z0-9 ]+-----"
        rf"|{_KEY_BEGIN}(?:[^(){{}}]{{0,24}}?{_BASE64}{{32,}}+)++",
    ),
    _Shape(
        "token",
        "Bearer Basic",
        r"(?:(?i:authorization)\W{1,6}Basic|Bearer) (?=[\w.~+/-]{0,40}\d)([\w.~+/-]{20,}=*)",
    ),
    _Shape(
        "signature", "sig= Signature=", r"[?&;](?:sig|X-(?:Amz|Goog)-Signature)=([\w%+/=-]{20,})"
    ),
    _Shape(
        "webhook",
        "hooks.slack.com hooks.zapier.com api/webhooks/ webhook.office.com office.com/webhook "
        "chat.googleapis.com",
        r"https://(?:hooks\.slack\.com/(?:services|workflows|triggers)|hooks\.zapier\.com/hooks"
        r"|(?:\w+\.)?discord(?:app)?\.com/api/webhooks|[\w-]+\.webhook\.office\.com"
        rf"|outlook\.office\.com/webhook|chat\.googleapis\.com(?=/\S{{1,200}}token=))/({_URL_REST})",
    ),
)
_PASSWORDS = (
    # Up to the last @, as people leave theirs unescaped. A port or an image's tag is no password.
    _Shape(
        "password",
        "://",
        r"""://[^/:\s'"\[]{0,100}:(?!\d+[/?#,])([^/\s'"`]{1,200}|[^/@\s'"`]{1,60}/[^/@\s'"`]{1,60})"""
        r"@(?!sha256:)[\w\[{$]",
    ),
    _Shape("token", "://", r"://(?=[A-Za-z_-]{0,100}\d)([\w-]{20,200})@\w"),
    _Shape("password", "@tcp(", r"""\w:([^\s'"`:\]]{1,200})@tcp\("""),
    _Shape("password", "oracle:", r"""oracle:\w+:\w+/([^\s'"`@]{1,200})@"""),
    _Shape(
        "password",
        "assword= ASSWORD= wd= WD= Key=",
        r"(?i:[;?&](?:password|pwd|accountkey|sharedaccesskey)|(?<=[^\W\d]); (?:password|pwd)"
        r"|\b(?:host|user|dbname|port)=[\w.-]{1,100} password"
        r"|\b(?:password|pwd)(?==\S{1,200};\w+=))"
        rf"=(?![\w.]+[(\[]|[a-z_]+\.[a-z_]+\b)({_VALUE})",
    ),
)
_PLACEHOLDERS = (
    r"\$([A-Z_][A-Z\d_]*|[a-z_]+|[{(].*)|%(s|\(\w+\)s|[A-Z_]+%)",
    r"""<[\w -]+>?|\{+ ?([A-Za-z_]+\d?([.(\[][\w.()\[\]]*)?|\d?)\}*""",
    r"\[(\^|redacted:).*|\[[\w -]+\]",
    r"[*xX.…]+|\(?[.\\]\w?[*+]\??\)?|\(\[\^.*",
    r"(?i:((my|your|db|the|user)[_-]?)?(pass(w(or)?d)?|pwd)|none|null|token|redacted)",
    r"(?i:(your|insert|replace|enter)[_-][a-z_-]+\d*|[a-z_-]+[_-]here)",
)


def is_placeholder(value: str) -> bool:
    """Whether it stands where a secret would, as in an example or a template."""
    return bool(len(value) <= 200 and re.fullmatch("|".join(_PLACEHOLDERS), value))


@cache
def _by_sign(shapes: tuple[_Shape, ...]) -> dict[str, list[_Shape]]:
    signs = (sign for shape in shapes for sign in shape.signs.split())
    return {sign: [shape for shape in shapes if sign in shape.signs.split()] for sign in signs}


def _spans(text: str, shapes: tuple[_Shape, ...], start: str = "") -> Iterator[Span]:
    by_sign = _by_sign(shapes)
    likely = (shape for sign in filter(text.__contains__, by_sign) for shape in by_sign[sign])
    for name, _, pattern in dict.fromkeys(likely):
        for match in re.finditer(start + pattern, text, re.ASCII):
            if not is_placeholder(match[group := match.lastindex or 0]):
                yield Span(*match.span(group), f"[redacted:{name}]")


def keys_in(text: str) -> list[Span]:
    """Those that are too long to be guessed."""
    return [*_spans(text, _TOKENS, _START), *_spans(text, _OTHERS)]


def passwords_in(text: str) -> list[Span]:
    return list(_spans(text, _PASSWORDS))
