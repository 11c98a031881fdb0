"""pandas columns that Arrow holds, as `dtype_backend="pyarrow"` makes them.

pyarrow changes how pandas keeps all text, so only one of the test environments has it.
"""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from acp_magic.context import describe

NOON, LATER = datetime(2020, 1, 1, 12), datetime(2020, 1, 2)


@pytest.mark.parametrize(
    ("kind", "value", "other", "shown"),
    [
        (pa.int64(), 2**60, 2**60 + 1, str(2**60)),
        (pa.float32(), 1.5, 0, "1.5"),
        (pa.bool_(), True, False, "True"),
        (pa.string(), "é", "", "'é'"),
        (pa.string_view(), "é", "", "'é'"),
        (pa.binary(), b"a", b"b", "b'a'"),
        (pa.decimal128(5, 2), Decimal("1.5"), Decimal(0), "Decimal('1.50')"),
        (pa.timestamp("us"), NOON, LATER, "2020-01-01 12:00:00"),
        (pa.timestamp("ns", "Europe/Paris"), NOON, LATER, "2020-01-01 13:00:00+01:00"),
        (pa.date32(), date(9999, 12, 31), date(1970, 1, 1), "9999-12-31"),
        (pa.date64(), NOON.date(), LATER.date(), "2020-01-01"),
        (pa.time64("us"), time(12), time(0), "12:00:00"),
        (pa.duration("s"), timedelta(1), timedelta(0), "1 days 00:00:00"),
        (pa.list_(pa.int8()), [1, 2], [], "[1, 2]"),
        (pa.struct([("a", pa.int8())]), {"a": 1}, {"a": 2}, "{'a': 1}"),
        (pa.dictionary(pa.int8(), pa.string()), "a", "b", "'a'"),
    ],
    ids=str,
)
def test_a_column_is_shown_and_told_apart_by_a_row_outside_the_sample(kind, value, other, shown):
    def described(middle):
        column = pa.chunked_array([[None, *[value] * 9], [middle, *[value] * 9]], kind)
        return describe("df", pa.table({"c": column}).to_pandas(types_mapper=pd.ArrowDtype))

    assert "[pyarrow], 1 null" in described(value).text
    assert f"\n1 | {shown}\n" in described(value).text
    assert len({described(middle).digest for middle in (value, value, other, None)}) == 3


def test_text_has_one_digest_however_it_is_kept():
    kinds = [object, "str", "string[python]", "string[pyarrow]", pd.ArrowDtype(pa.string())]
    assert len({describe("s", pd.Series(["a", None], dtype=kind)).digest for kind in kinds}) == 1


def test_the_same_instants_in_another_zone_are_other_data():
    kinds = [pd.ArrowDtype(pa.timestamp("us", zone)) for zone in ("UTC", "Asia/Tokyo")]
    assert len({describe("s", pd.Series([0], dtype=kind)).digest for kind in kinds}) == 2
