"""An answer as models write them, and an agent that works its way to it."""

from tests.support.helpers import SCRIPTED

LONG_PATH = "src/analytics/pipelines/regional_revenue/transformations/aggregate_by_region.py"
ANSWER = rf"""## Why the totals differ

`groupby` drops rows whose **region** is missing. It is called in `{LONG_PATH}`, as
[notes.md:12](notes.md:12) says. See https://pandas.pydata.org/docs/user_guide/groupby.html.

| region | transactions | gross revenue | refunds | conversion | $P(R|G)$ | interpretation |
|---|--:|--:|--:|--:|--:|---|
| Scandinavia | 12,480 | $1,204,330 | $18,200 | 3.1% | 0.015 | Steady, and in line with the quarter before it |
| Mediterranean | 9,112 | $864,020 | $41,950 | 2.4% | 0.049 | Refunds doubled after the courier changed |
| (missing) | 731 | $70,415 | $0 | `a|b` | $P(R|\neg G)$ | Dropped by the default |

The gap is the revenue of the rows with no region:

$$
\Delta
=
\sum_{{i=1}}^{{n}} r_i
- \sum_{{g \in G}} \sum_{{i \in g}} r_i = 70415
$$

```diff
-totals = sales.groupby("region")["revenue"].sum()
+totals = sales.groupby("region", dropna=False, observed=True, sort=False)["revenue"].sum().reset_index()
```

- [x] Reproduced the gap
- [ ] Backfill the 731 rows, which costs between $5 and $9 each
"""  # noqa: E501


def work(calls=40, pause=0.0):
    """Script: reads and commands, with thoughts between them and one that fails."""
    return f"""
for n in range({calls}):
    if n % 10 == 0: think(f"Step {{n}}: I should look at how the regions are joined.")
    kind, title = ("execute", f"pytest -q -k case_{{n}}") if n % 4 == 3 else ("read", "Read {LONG_PATH}")
    tool(str(n), kind=kind, title=title, status="in_progress"); time.sleep({pause})
    raw(outcome(str(n), f"output of call {{n}}\\n" * 20, ok=n != 7))
"""  # noqa: E501


def register(*names):
    """Code that adds scripted agents, each of which finds its name in NAME."""
    agents = f"acp.Agent(name, {SCRIPTED!r}, env=dict(NAME=name)) for name in {names!r}"
    return f"acp.set_custom_agents({agents})"
