"""Runs real jobs on a live model, each in a throw-away home and workspace.

It needs the `bench` extra, and a model key in the environment or your home's .env.
A scripted user approves every question, package installs included, but no command outside the sandbox.
"""

import argparse
import json
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from bench.jobs.kinds import JOBS
from bench.jobs.report import report
from bench.jobs.runner import Subject, run

SETS = {"tuning": {False}, "held-out": {True}, "all": {False, True}}


def shard(text):
    part, parts = map(int, text.split("/"))
    if not 1 <= part <= parts:
        raise ValueError(text)
    return slice(part - 1, None, parts)


def options():
    parser = argparse.ArgumentParser("python -m bench.jobs", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="only these jobs, or kinds of job")
    add("--set", choices=SETS, default="all")
    add("--shard", type=shard, default="1/1", metavar="K/N", help="every Nth job, from the Kth")
    add("--model", default="", metavar="NAME", help="for every role; by default, outgrow's own choices")
    add("--python", type=Path, default=sys.executable, metavar="PATH", help="where the agent is installed")
    add("--peer", choices=["smolagents"], help="run the one-off table questions on it, with no sandbox")
    add("--out", type=Path, default="jobs.jsonl", metavar="FILE", help="gains a row as each job ends")
    add("--keep", type=Path, metavar="DIR", help="leave each job's home and workspace here")
    add("--report", type=Path, nargs="+", metavar="FILE", help="only print the table, a column for each file")
    args = parser.parse_args()
    if unknown := set(args.names) - {name for job in JOBS for name in (job.name, job.kind)}:
        parser.error(f"no such job: {', '.join(sorted(unknown))}")
    if args.peer and not args.model:
        parser.error("--peer needs --model")
    if not chosen(args):
        parser.error("that leaves no job to run")
    return args


def chosen(args):
    jobs = [job for job in JOBS if job.held_out in SETS[args.set]]
    jobs = [job for job in jobs if not args.names or {job.name, job.kind} & set(args.names)]
    return [job for job in jobs if not args.peer or job.kind == "tables"][args.shard]


def place(keep):
    """A new folder whose name tells the model nothing about the job."""
    if not keep:
        return tempfile.TemporaryDirectory(prefix="job-", ignore_cleanup_errors=True)
    keep.mkdir(parents=True, exist_ok=True)
    return nullcontext(tempfile.mkdtemp(prefix="job-", dir=keep))


def main():
    args = options()
    if args.report:
        print(report(args.report))
        return
    # Not resolved: a virtual environment's python is a link out of it.
    subject = Subject(args.peer or "outgrow", args.python.absolute(), args.model)
    with args.out.open("ab", buffering=0) as out:  # one write a row, so that shards can share the file
        for job in chosen(args):
            with place(args.keep) as folder:
                row = run(job, subject, Path(folder).resolve()) | {"folder": folder}
            out.write(json.dumps(row).encode() + b"\n")
            verdict = "crashed" if row["crash"] else "right" if row["right"] else "wrong"
            print(f"{'(held out)' if job.held_out else job.name}: {verdict}", file=sys.stderr)
    print(report([args.out]))


if __name__ == "__main__":
    main()
