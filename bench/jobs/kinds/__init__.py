"""The jobs, by kind. To add one, write a function marked `@job()` in the file for its kind."""

from bench.jobs.job import Job
from bench.jobs.kinds import (
    changes,
    conversations,
    documents,
    functions,
    large_repositories,
    mcp_servers,
    memory,
    records,
    repositories,
    routines,
    services,
    tables,
)

KINDS = (
    tables,
    documents,
    records,
    services,
    changes,
    repositories,
    large_repositories,
    functions,
    conversations,
    routines,
    memory,
    mcp_servers,
)
JOBS = [value for kind in KINDS for value in vars(kind).values() if isinstance(value, Job)]
