"""From an agent's chunk to the screen, and the page's freezes, in JupyterLab in Chromium."""

import os
import tempfile
from pathlib import Path
from statistics import median, quantiles

from benchmarks.floor import AGENT
from tests.support.lab import Notebook, chromium, jupyterlab, write_notebook

RUNS = 3
NAMES = "a,b,c,d"
LOAD = (
    "%load_ext acp_magic\nimport acp_magic as acp\n"
    f"acp.set_custom_agents(acp.Agent(name, {AGENT}) for name in {NAMES.split(',')})"
)
# A stamp counts as on screen at the end of the first frame that has it.
WATCH = """() => {
  const seen = new Set(), found = window.found = {lags: [], freezes: [], ended: null};
  new PerformanceObserver(tasks => found.freezes.push(...tasks.getEntries()))
    .observe({type: "longtask"});
  new MutationObserver(changes => {
    const text = changes.flatMap(c => [...c.addedNodes]).map(node => node.textContent).join();
    const fresh = [...text.matchAll(/@(\\d{13})@/g)].map(m => +m[1]).filter(t => !seen.has(t));
    fresh.forEach(stamp => seen.add(stamp));
    if (!found.ended && document.querySelector(".jp-RenderedHTML .acp-card"))
      found.ended = performance.now();
    requestAnimationFrame(() => setTimeout(() => {
      found.lags.push(...fresh.map(stamp => Date.now() - stamp));
    }));
  }).observe(document.querySelector(".jp-Notebook"), {childList: true, subtree: true});
}"""
RESULTS = """() => [found.lags, found.freezes.map(task => [
  task.duration, task.startTime + task.duration >= found.ended])]"""


def watch(browser, address, path, cell):
    write_notebook(path, LOAD, cell)
    page = browser.new_context(viewport={"width": 1700, "height": 1000}).new_page()
    notebook = Notebook(page, address(path.name), path)
    page.evaluate(WATCH)
    notebook.run_all()
    page.wait_for_function("found.ended", polling=500, timeout=120_000)
    page.wait_for_timeout(3000)
    lags, freezes = page.evaluate(RESULTS)
    notebook.close()
    return lags, freezes


def measure(browser, address, path):
    lags, freezes = watch(browser, address, path, f"%%acp {NAMES}\ngive:paced")
    calls = {
        pace: watch(browser, address, path, f"%%acp a\ngive:{name}")[1]
        for name, pace in (("busy", "over 10 s"), ("burst", "at once"))
    }
    assert len(lags) > 500, "little of the answers was seen"
    return {
        "chunk to screen, median": median(lags),
        "chunk to screen, 95th percentile": quantiles(lags, n=20)[-1],
        "chunk to screen, worst": max(lags),
        "longest freeze while streaming": max((t for t, end in freezes if not end), default=0),
        "longest freeze at the end": max((t for t, end in freezes if end), default=0),
        **{
            f"longest freeze with 500 tool calls {pace}": max((t for t, _ in found), default=0)
            for pace, found in calls.items()
        },
    }


def main():
    with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory() as state:
        os.environ["JUPYTER_CONFIG_DIR"] = os.environ["IPYTHONDIR"] = state
        with jupyterlab(Path(root), Path(state)) as address, chromium() as browser:
            runs = [measure(browser, address, Path(root, f"{n}.ipynb")) for n in range(RUNS)]
    print("| measure | ms | target |\n|---|---|---|")
    for name in runs[0]:
        figure, target = median(run[name] for run in runs), 200 if "freeze" in name else 150
        print(f"| {name} | {figure:.0f} | {target}: {'met' if figure < target else 'missed'} |")


if __name__ == "__main__":
    main()
