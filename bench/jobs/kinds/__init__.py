"""The jobs, by kind. To add one, write a function marked `@job()` in the file for its kind."""

from bench.jobs.job import Job
from bench.jobs.kinds import (
    changes,
    conversations,
    documents,
    functions,
    memory,
    records,
    routines,
    services,
    tables,
)

JOBS = [
    value
    for kind in (tables, documents, records, services, changes, functions, conversations, routines, memory)
    for value in vars(kind).values()
    if isinstance(value, Job)
]
