from textwrap import indent

import pytest
from markdown_it import MarkdownIt

from acp_magic.core import fences
from acp_magic.core.answers import code_in, json_in
from acp_magic.core.errors import AcpError
from acp_magic.core.turn import Turn
from acp_magic.render.markdown import Document


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("No code, only `x`.", ""),
        ("```bash\nls\n```", ""),
        ("```\nx = 1\n```", "x = 1"),
        ("```Python title=a\r\nx = 1\r\n```\r\nand\n~~~py\ny = 2\n~~~", "x = 1\n\ny = 2"),
        ("```python\nprint(1)\n```\nIt prints:\n```\n1\n```", "print(1)"),
        ("1. Do:\n   ```ipython\n   if x:\n       y\n   ```", "if x:\n    y"),
        ("1. Do:\n   ```python\n   s = '''\na\n'''\n   ```\n2. End", "s = '''\na\n'''"),
        ("1. Do:\n   ```python\nif x:\n  y\n   ```\n2. End", "if x:\n  y"),
        ("````python\ns = '''\n```\n'''\n````", "s = '''\n```\n'''"),
    ],
)
def test_code_is_taken_from_python_blocks(text, code):
    assert code_in(text) == code


PROGRAMS = [
    's = """\n```\n"""\nprint(s)',
    "s = '''Run:\n```sql\nselect 1\n```\n\n```python\nx = 1\n```\n'''\nprint(s)",
    'def f():\n    """Use:\n\n    ```\n    f()\n```\n    """\n    return 1',
    'a = r"""\\d \\"""\n```\n"""; b = f"""{a["k"]}\n```\n%s"""',
    '# It\'s """ here\nmark = \'"""\'\ns = """\\d\n```\n~~~\n"""',
    '%pip install x\n!echo it\'s\nfiles = !ls\nlen?\ns = """\n```\n"""\nawait s',
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("program", PROGRAMS, ids=range(len(PROGRAMS)))
def test_a_fence_inside_a_string_does_not_end_the_program(program):
    block = f"```python\n{program}\n```"
    for text in (
        *(block, block.removesuffix("```"), block.replace("\n", "\r\n"), f"```\n{program}\n```"),
        *(f"~~~py\n{program}\n~~~", f"1. Do:\n{indent(block, '   ')}\n2. Done"),
        indent(block, "> ", lambda _: True),
        f"Here:\n{block}\nIt prints:\n```\n1\n```\nDone.",
    ):
        assert code_in(text) == program
    mistake = "```python\nx = '''a\n```\nOr:\n"
    assert code_in(f"{mistake}{block}\nand\n{block}") == f"x = '''a\n\n{program}\n\n{program}"


@pytest.mark.parametrize(
    "blocks",
    [
        ['s = """a'],
        ['s = """a', 's = """a"""'],
        ['s = """\na', 's = """\na\n"""', "print(s)"],
        ['s = """a', 't = """b'],
        ['def f():\n    """Doc', 'def g():\n    """\n    Also not closed'],
        ['def f(:\n    """Doc."""', "%time f()", "# '''", "s = '''a'''"],
    ],
)
def test_a_string_that_is_open_by_mistake_swallows_nothing(blocks):
    text = "\n".join(f"```python\n{code}\n```\nIt prints:\n```\n1\n```" for code in blocks)
    assert code_in(text) == "\n\n".join(blocks)


def test_an_answer_is_read_a_bounded_number_of_times(monkeypatch):
    """Each of these blocks leaves a string open, whether or not it begins in one."""
    text, real, read = '```python\n# """\n"""\n```\n' * 1000, fences._left_open, []
    monkeypatch.setattr(fences, "_left_open", lambda *given: read.append(1) or real(*given))
    assert code_in(text) == "\n\n".join(['# """\n"""'] * 1000)
    assert len(read) < 20 * text.count("\n")


def test_a_card_draws_the_program_whole_and_its_markdown_keeps_it_in_one_block():
    program = 's = """\n```\n<img src=x>\n"""\n'
    document = Document(f"```python\n{program}```\n*Done*", Turn("fake", "Fake", "", "."))
    assert document.html.count("<pre") == 1
    assert "<em>Done</em>" in document.html
    tokens = MarkdownIt().parse(document.inert)
    assert [token.content for token in tokens if token.content] == [program, "*Done*"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (" 42\n", 42),
        ("null", None),
        ('```json\n{"a": 1}\n```\nRather:\n```json\n{"a": 2}\n```', {"a": 2}),
        ("See [1]:\n```\n[2]\n```", [2]),
        ('For x[0] and {y} it is {"a": ["}", 1]}, see [docs](u).', {"a": ["}", 1]}),
    ],
)
def test_json_is_found(text, value):
    assert json_in(text) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("There are 3.", "no JSON"),
        ('Either {"a": 1} or {"a": 2}', "2 things"),
        ('Cut short: {"a": [1, 2], "b": ', "not valid"),
        ('```json\n{"a": 1}\n```\n```json\n{"a": 2,,}\n```', "not valid"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(5),
)
def test_json_that_is_missing_broken_or_ambiguous_is_an_error(text, cause):
    with pytest.raises(AcpError, match=cause):
        json_in(text)
