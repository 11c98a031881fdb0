from acp_magic.render.markup import markup


def test_whatever_is_not_markup_is_text():
    hostile = '"><b>\x1b[31m'
    inner = markup(t"<i>{hostile}</i>")
    assert inner == "<i>&quot;&gt;&lt;b&gt;</i>"
    assert markup(t"{[inner, '<']}") == f"{inner}&lt;"
    assert "<" not in markup(t"{inner + 'x'}")
