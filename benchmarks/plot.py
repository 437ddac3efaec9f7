"""Draws the figures that `make bench` left: .venv-bench/bin/python benchmarks/plot.py"""

import json
from pathlib import Path

import matplotlib.pyplot as plt

NAMES = ("ragsql", "LanceDB", "langchain-postgres", "LlamaIndex")


def figures(part: str) -> dict:
    return json.loads(Path(f"build/bench/{part}-figures.json").read_text())


def bars(axes: plt.Axes, title: str, values: dict[str, float], form: str) -> None:
    drawn = axes.barh(NAMES, [values[name] for name in NAMES], color=["#336791", *["#b8bec4"] * 3])
    axes.bar_label(drawn, fmt=form, padding=3)
    axes.set(title=title, xticks=[])
    axes.margins(x=0.25)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def main() -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ragsql", "axes.titlesize": 10})
    figure, panels = plt.subplots(1, 4, figsize=(11, 2), sharey=True, layout="constrained")
    for axes, name in zip(panels[:2], ("SciFact", "Cranfield"), strict=True):
        scores = figures("relevance")[name.lower()]
        bars(axes, f"{name}: nDCG@10", scores | {"ragsql": scores["reranked"]}, "%.3f")
    for axes, words in zip(panels[2:], ("3", "12"), strict=True):
        times = {name: ms["median"] for name, ms in figures("speed")["milliseconds"][words].items()}
        bars(axes, f"{words} words: median ms", times | {"ragsql": times["search"]}, "%.1f")
    panels[0].invert_yaxis()
    figure.savefig("docs/benchmarks.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
