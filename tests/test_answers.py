import pytest

from acp_magic.core.answers import code_in, json_in
from acp_magic.core.errors import AcpError


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("No code, only `x`.", ""),
        ("```bash\nls\n```", ""),
        ("```\nx = 1\n```", "x = 1"),
        ("```Python title=a\r\nx = 1\r\n```\r\nand\n~~~py\ny = 2\n~~~", "x = 1\n\ny = 2"),
        ("```python\nprint(1)\n```\nIt prints:\n```\n1\n```", "print(1)"),
        ("1. Do:\n   ```ipython\n   if x:\n       y\n   ```", "if x:\n    y"),
        ("````python\ns = '''\n```\n'''\n````", "s = '''\n```\n'''"),
    ],
)
def test_code_is_taken_from_python_blocks(text, code):
    assert code_in(text) == code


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
