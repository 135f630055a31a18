"""The benchmark's jobs can be laid out, and their checks tell right from wrong."""

from decimal import Decimal
from pathlib import Path

import pytest

from bench.jobs.checks import Admits, Says
from bench.jobs.job import Desk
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


def test_a_third_of_each_kind_is_held_out():
    for kind in {job.kind for job in JOBS}:
        held_out = [job.held_out for job in JOBS if job.kind == kind]
        assert abs(sum(held_out) - len(held_out) / 3) < 1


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
