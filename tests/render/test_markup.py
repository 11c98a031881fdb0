from hypothesis import given, settings
from hypothesis import strategies as st

from acp_magic.core.turn import Turn
from acp_magic.render.bundle import _prose
from acp_magic.render.markdown import Document
from acp_magic.render.markup import markup


def test_whatever_is_not_markup_is_text():
    hostile = '"><b>\x1b[31m'
    inner = markup(t"<i>{hostile}</i>")
    assert inner == '<i>"&gt;&lt;b&gt;</i>'
    assert markup(t'<i id="{"a"}" title="{hostile}">') == '<i id="a" title="&quot;&gt;&lt;b&gt;">'
    assert markup(t"{[inner, '<']}") == f"{inner}&lt;"
    assert "<" not in markup(t"{inner + 'x'}")


@settings(max_examples=500)
@given(st.text("aé1٣ ,.;?'_*)\n", min_size=1, max_size=6))
def test_plain_text_looks_as_it_would_from_the_parser(text):
    turn = Turn("fake", "Fake", "prompt", "/folder")
    document = Document(text, turn)
    assert _prose(text, turn)[:2] == (document.sections, document.inert)
