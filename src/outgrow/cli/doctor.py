"""outgrow doctor: each check with its remedy."""

import textwrap
from collections.abc import Callable
from functools import partial

import click

from outgrow.cli.session import Session, agent_options, pass_session
from outgrow.errors import OutgrowError
from outgrow.text import counted


@click.command()
@click.option("--jobs", is_flag=True, help="Also try a few small real jobs, and say which role fails.")
@agent_options
@pass_session
def doctor(session: Session, jobs: bool) -> int:
    """Check the key, the models, the sandbox and virtualisation."""
    from outgrow.tools.builtins.reading import check_ripgrep
    from outgrow.vm import host

    def check(subject: str, probe: Callable[[], object], severity: str = "FAIL") -> bool:
        try:
            probe()
        except OutgrowError as error:
            session.tell(f"{severity:5} {subject}: {error}".replace("\n", "\n      "))
            return False
        session.tell(f"ok    {subject}")
        return True

    if not check("configuration", lambda: session.agent):
        return 1
    agent = session.agent
    session.tell(f"      home: {agent.home.root}")
    if healthy := check("sandbox", agent.sandbox.check):
        check("staging, for previews and undo in this folder", agent.sandbox.check_staging, "warn")
    healthy &= check("ripgrep", check_ripgrep)
    roles = {role: getattr(agent.config.models, role) for role in agent.config.models.__struct_fields__}
    first = agent.config.models.orchestrator[0]
    if agent.models.missing_key():
        healthy = check("key", partial(agent.models.check, first))
    else:
        models = dict.fromkeys(model for preferred in roles.values() for model in preferred)
        working = {
            model for model in models if check(f"model {model}", partial(agent.models.check, model), "warn")
        }
        for role in (role for role, preferred in roles.items() if working.isdisjoint(preferred)):
            session.tell(
                f"FAIL  {role}: no model answers. Mend the above, or change models.{role} in config.json."
            )
            healthy = False
    if check("virtualisation, for `outgrow vm` only", host.check, "warn") and not host.has_kvm():
        session.tell("warn  KVM: a guest would be emulated, and slow. Join the group that owns /dev/kvm.")
    if jobs and healthy:
        healthy = _try_jobs(session)
    return 0 if healthy else 1


def _try_jobs(session: Session) -> bool:
    import platform
    from importlib.metadata import version

    from outgrow import checkup

    session.tell(
        f"      outgrow {version('outgrow')}, Python {platform.python_version()}, {platform.platform()}"
    )
    problems = 0
    for found in checkup.findings(session.agent.home, session.agent.config, session.show):
        cost = f"{counted(found.calls, 'model call')}, {found.seconds:.0f} s"
        verdict = f"FAIL  {found.job}: the {found.role}," if found.problem else f"ok    {found.job}:"
        session.tell(
            f"{verdict} {found.model}, {cost}"
            + textwrap.indent(found.problem and f"\n{found.problem}", " " * 6)
        )
        problems += bool(found.problem)
    if problems:
        session.tell("These lines hold none of your files or keys, so they can go into a report as they are.")
    return not problems
