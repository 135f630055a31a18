"""Saved rows as a Markdown table, with a column for each file."""

import json
from statistics import mean, median


def report(paths):
    columns = [figures(load(path)) for path in paths]
    lines = [["", *(path.stem for path in paths)], ["---"] * (len(paths) + 1)]
    lines += [[label, *(column[label] for column in columns)] for label in columns[0]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def load(path):
    """Where a job was run again, its last row counts."""
    return list({row["job"]: row for row in map(json.loads, path.read_text().splitlines())}.values())


def figures(rows):
    tuning = [row for row in rows if not row["held_out"]]
    turns = [turn for row in rows for turn in row["turns"]]
    builds = sorted(turn["model_calls"] for turn in turns if turn["built"])
    again = [row for row in rows if row["recurring"] and any(turn["built"] for turn in row["turns"][:-1])]
    return {
        "Jobs right": share(rows, "right"),
        "Tuning jobs right": share(tuning, "right"),
        "Held-out jobs right": share([row for row in rows if row["held_out"]], "right"),
        **costs(rows, "tables", "A one-off question about a table"),
        **costs(rows, "repositories", "A two-file bug"),
        **costs(rows, "large_repositories", "A two-file bug in a large code base"),
        "A new tool, request to answer: median calls": f"{median(builds):g}" if builds else "-",
        "A new tool, request to answer: each": ", ".join(map(str, builds)) or "-",
        "Recurring jobs that end in a kept tool": share([row for row in rows if row["recurring"]], "kept"),
        "Of those with a turn after the build, jobs that reused it": share(again, "reused"),
        "Questions": f"{sum(len(turn['questions']) for turn in turns)} in {len(turns)} turns",
        "Jobs that crashed": share(rows, "crash"),
        "Tuning jobs wrong": ", ".join(row["job"] for row in tuning if not row["right"]) or "-",
    }


def costs(rows, kind, label):
    turns = [turn for row in rows if row["kind"] == kind for turn in row["turns"]]
    return {
        f"{label}: mean calls": average(turns, "model_calls", 1),
        f"{label}: mean tokens in": average(turns, "tokens_in", 0),
    }


def share(rows, key):
    count = sum(bool(row[key]) for row in rows)
    return f"{count} of {len(rows)} ({count / len(rows):.0%})" if rows else "-"


def average(turns, key, places):
    return f"{mean(turn[key] for turn in turns):,.{places}f}" if turns else "-"
