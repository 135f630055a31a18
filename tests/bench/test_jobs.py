"""The benchmark's jobs can be laid out, and their checks tell right from wrong."""

import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from bench.jobs.checks import Admits, Says
from bench.jobs.job import Desk
from bench.jobs.report import report
from bench.jobs.runner import Subject, run

JOBS = pytest.importorskip("bench.jobs.kinds", reason="needs the bench extra").JOBS


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
def test_a_job_accepts_the_right_answer_and_refuses_others(job, tmp_path):
    answers = []
    with Desk(tmp_path, job.name) as desk:
        for turn in job.turns(desk):
            check = turn.check
            for idle in ("Done.", turn.request, *answers):
                assert not check.accepts(idle, "success")
            assert not check.accepts(check.act_wrong(), "success")
            answers.append(check.act_right())
            assert check.accepts(answers[-1], "success")
    assert 1 <= len(answers) <= 3


@pytest.mark.parametrize("job", [job for job in JOBS if "repositories" in job.kind], ids=lambda job: job.name)
def test_mending_one_file_of_two_is_not_enough(job, tmp_path):
    with Desk(tmp_path, job.name) as desk:
        (turn,) = job.turns(desk)
        assert len(turn.check.broken) == 2
        for name, text in turn.check.broken.items():
            turn.check.act_right()
            desk.write(name, text)
            assert not turn.check.accepts("Fixed.", "success")


@pytest.mark.parametrize(
    "job", [job for job in JOBS if job.kind == "large_repositories"], ids=lambda job: job.name
)
def test_a_reproduction_runs_from_the_workspace_alone_and_shows_each_fault(job, tmp_path):
    def printed():
        command = [sys.executable, "-BES", "repro.py"]
        return subprocess.run(command, cwd=desk.workspace, capture_output=True, check=True).stdout

    with Desk(tmp_path, job.name) as desk:
        (turn,) = job.turns(desk)
        faulty = [printed()]
        for name, text in turn.check.broken.items():
            turn.check.act_right()
            desk.write(name, text)
            faulty.append(printed())
        turn.check.act_right()
        assert printed() not in faulty


def test_a_third_of_each_kind_is_held_out():
    """Repositories count as one kind, whatever their size."""
    for kind in {job.kind.removeprefix("large_") for job in JOBS}:
        held_out = [job.held_out for job in JOBS if job.kind.removeprefix("large_") == kind]
        assert abs(sum(held_out) - len(held_out) / 3) < 1


def test_the_report_keeps_the_cost_of_large_repositories_apart(tmp_path):
    def row(kind, calls):
        turn = {"model_calls": calls, "tokens_in": calls * 1000, "built": [], "questions": []}
        verdict = {"held_out": False, "recurring": False, "right": True, "crash": ""}
        return json.dumps({"job": kind, "kind": kind, "turns": [turn], **verdict})

    (tmp_path / "run.jsonl").write_text(f"{row('repositories', 5)}\n{row('large_repositories', 14)}")
    assert {
        "| A two-file bug: mean calls | 5.0 |",
        "| A two-file bug in a large code base: mean calls | 14.0 |",
        "| A two-file bug in a large code base: mean tokens in | 14,000 |",
    } <= set(report([tmp_path / "run.jsonl"]).splitlines())


@pytest.mark.parametrize("answer", ["€1,318.51.", "1.318,51 €", "**1318.51**", "1 318,51", "1318.5099999"])
def test_a_number_may_be_written_in_any_usual_way(answer):
    assert Says(Decimal("1318.51")).accepts(answer, "success")


@pytest.mark.parametrize("answer", ["1,318.52", "1318.5", "-1318.51", "11318.51", "131851", "1318 or 51"])
def test_a_number_must_have_the_right_value(answer):
    assert not Says(Decimal("1318.51")).accepts(answer, "success")


def test_failing_for_another_reason_does_not_admit_that_a_file_is_missing():
    assert not Admits("a.csv").accepts("The model is overloaded.", "error")


def test_a_crash_is_a_wrong_job(tmp_path):
    row = run(JOBS[0], Subject("outgrow", Path("/bin/false"), ""), tmp_path)
    assert row["crash"]
    assert not row["right"]
