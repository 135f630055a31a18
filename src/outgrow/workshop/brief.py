"""What the coder and the tester are both told: the job, and how its real input looks."""

import json
from collections import defaultdict
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct, field

from outgrow import limits, prompts
from outgrow.errors import OutgrowError
from outgrow.events import CREATE, BuildProgressed, Role
from outgrow.images import Image
from outgrow.library import needs
from outgrow.literals import spelled_call
from outgrow.models.messages import Message, Prompt
from outgrow.questions import Question
from outgrow.sandbox import Task
from outgrow.sandbox.inside.reading import folders, shapes
from outgrow.sandbox.programs import program
from outgrow.sandbox.tasks import Evidence, HttpReply
from outgrow.text import fenced, one_line, truncate_middle
from outgrow.tools import mentions
from outgrow.tools.confinement import asked_upstream
from outgrow.tools.result import ToolFailure
from outgrow.tools.run import Run
from outgrow.tools.toolbox import Toolbox
from outgrow.workshop import records

_RESULT_CHARS = 1_200
_BOM = "\ufeff"


class Brief(Struct):
    task: str
    context: list[str] = field(default_factory=list)  # the chat so far, the rules and the previews
    for_coder: list[str] = field(default_factory=list)  # what would make the tester less blind
    files: dict[str, Path] = field(default_factory=dict)  # by the name that tests open
    records: set[str] = field(default_factory=set)  # of the real data, which no stored test may hold
    images: tuple[Image, ...] = ()
    replies: tuple[HttpReply, ...] = ()

    def prompt(self, role: Role, *more: str) -> Prompt:
        parts = [
            *self.context,
            *map(_shown, self.replies),
            f"The task:\n{truncate_middle(self.task, limits.INLINE_CHARS)}",
            *(self.for_coder if role == "coder" else ()),
            *more,
        ]
        message = Message("user", "\n\n".join(filter(None, parts)), images=self.images)
        return Prompt(prompts.prompt(role), [message])

    def has_heard_from(self, host: str) -> bool:
        return any(reply.status < 300 and f"//{host}" in reply.url.lower() for reply in self.replies)

    def show_replies(self, run: Run, replies: tuple[HttpReply, ...]) -> None:
        """The user is told of all that is sent to the models."""
        known = (reply for reply in self.replies if reply.status < 300)
        self.replies = tuple({reply.url: reply for reply in (*known, *replies)}.values())
        for reply in replies:
            self.records |= records.identifiers_in(_shown(reply))
            run.emit(BuildProgressed("looking", f"showing the coder and the tester a reply from {reply.url}"))


def gather(run: Run, toolbox: Toolbox, task: str, subject: str, *, fetch: bool = True) -> Brief:
    """`subject` is the tool that any host or secret is asked for."""
    brief = Brief(task)
    texts = [f"{run.request}\n{task}", *(turn.start.request for turn in reversed(run.earlier))]
    paths = _named(run, toolbox, texts)
    brief.files = {toolbox.access.shown(path): path for path in paths if path != toolbox.access.workspace}
    _add_chat(brief, run)
    _add_previews(brief, run, toolbox, paths)
    secrets = toolbox.confinement.secrets_named(run, subject, "\n".join(texts))
    urls = next(filter(None, map(mentions.urls_in, texts)), []) if fetch else []
    # Among several hosts or secrets, a guess could hand one service the key to another.
    hosts = {url.split("/")[2] for text in texts for url in mentions.urls_in(text)}
    its_secret = secrets if len(secrets) == len(hosts) == 1 else []
    for url in [url for url in urls if "{" not in url][: limits.SAMPLED_URLS]:
        with suppress(OutgrowError, ToolFailure):
            brief.show_replies(run, _fetched(run, toolbox, subject, url, its_secret))
    if offered := needs.values("secret", dict.fromkeys([*secrets, *run.held(subject)])):
        brief.context.append(f"Secrets that a tool may declare: {', '.join(offered)}")
    return brief


def evidence_shown(evidence: Evidence, known: tuple[HttpReply, ...] = ()) -> str:
    """Without the traceback, which quotes the code."""
    values = (
        evidence.values and f"The variables of the call that failed, shortened:\n{fenced(evidence.values)}"
    )
    replies = [_shown(reply) for reply in evidence.replies if reply not in known]
    return "\n".join(filter(None, [values, *replies]))


def _add_chat(brief: Brief, run: Run) -> None:
    brief.context.append(prompts.today())
    if run.rules:
        brief.context.append("The user's rules:\n" + "\n".join(f"- {rule}" for rule in run.rules))
    for turn in run.earlier:
        answer = turn.result.answer if turn.result else ""
        said = (truncate_middle(text, _RESULT_CHARS) for text in (turn.words, answer))
        brief.context.append("Earlier the user said:\n{}\nThe agent answered:\n{}".format(*said))
    if (words := run.turn.words if run.turn else run.request) not in ("", brief.task):
        brief.context.append(f"The user's request:\n{truncate_middle(words, limits.INLINE_CHARS)}")
    turns = [*run.earlier[-1:], *filter(None, [run.turn])]
    openings = [("read_file", {"path": name}) for name in brief.files]  # their previews say as much
    acts = [
        act
        for turn in turns
        for act in turn.uses
        if act.ok
        and act.call.action not in (CREATE, "repair_tool")
        and (act.call.action, act.call.arguments) not in openings
    ]
    for act in acts[-limits.BRIEFED_RESULTS :]:
        arguments = dict(act.call.arguments)
        if act.is_script and (code := arguments.pop("code", "")):
            brief.for_coder.append(
                f"A script that was run:\n{fenced(truncate_middle(code, limits.SAMPLE_CHARS))}"
            )
        result = truncate_middle(act.outcome.observation if act.outcome else "", _RESULT_CHARS)
        call = one_line(spelled_call(act.call.action, (), arguments), 200)
        brief.context.append(f"{call} gave:\n{fenced(result)}")


def _named(run: Run, toolbox: Toolbox, texts: list[str]) -> list[Path]:
    """The files of the latest text that names any, and what was piped in."""
    named = (
        [each.path for each in mentions.files_in(run, toolbox.access, text) if each.path] for text in texts
    )
    piped = map(Path, run.turn.start.piped if run.turn else ())
    return list(dict.fromkeys([*piped, *next(filter(None, named), [])]))[: limits.PREVIEWED_FILES]


def _add_previews(brief: Brief, run: Run, toolbox: Toolbox, paths: list[Path]) -> None:
    specimens = [found for folder in brief.files.values() for found in _specimens(run, toolbox, folder)]
    shown = {
        toolbox.access.shown(path): path
        for path in list(dict.fromkeys([*paths, *specimens]))[: limits.PREVIEWED_FILES]
    }
    if shown:
        run.emit(BuildProgressed("looking", f"showing the coder and the tester a part of {', '.join(shown)}"))
    for name, path in shown.items():
        preview = toolbox.preview(run, path, rows=True)
        brief.context.append(f"The user's {name}:\n{fenced(preview.text)}")
        brief.records |= records.shown_in(preview.text)
        brief.images = (*brief.images, *preview.images)[: limits.IMAGES_IN_PROMPT]
    brief.context += [prompts.prompt("shapes")] * any(path.is_file() for path in shown.values())


def _specimens(run: Run, toolbox: Toolbox, folder: Path) -> list[Path]:
    """One file of each of a folder's two commonest kinds: names alone do not say how to read them."""
    if not folder.is_dir():
        return []
    found = folders.walk(str(folder), True, lambda path: not toolbox.access.is_visible(run, path))
    kinds: dict[str, list[Path]] = defaultdict(list)
    for path in map(Path, islice(found, limits.LISTED_FILES)):
        if path.is_file() and not path.is_symlink():
            kinds[path.suffix].append(path)
    return [paths[0] for paths in sorted(kinds.values(), key=len, reverse=True)[:2]]


def _fetched(run: Run, toolbox: Toolbox, subject: str, url: str, secrets: list[str]) -> tuple[HttpReply, ...]:
    """With the grants that the tool will need. Unattended, only with those that are given already."""
    host = needs.normalised(f"network:{url}")
    wanted = [need for need in (host, *secrets) if not asked_upstream(need)]
    question = Question("It is to be written from a real reply.", url, "text")
    if not (
        run.obtain(subject, wanted, question) if run.user else all(run.holds(subject, n) for n in wanted)
    ):
        return ()
    task = Task(source=program("sample_url"), args=(url, *needs.values("secret", secrets)))
    result = toolbox.confinement.run(run.without_sending(), task, [host, *secrets])
    return toolbox.masked(result).evidence.replies[-1:]


def _shown(reply: HttpReply) -> str:
    try:
        body = shapes.shortened(json.loads(reply.body.removeprefix(_BOM)), limits.SAMPLE_CHARS)
    except (ValueError, RecursionError):
        body = f"Not text. It starts {reply.body[:8]!r}" if "\0" in reply.body else reply.body
    mark = ", starting with a byte order mark" * reply.body.startswith(_BOM)
    headers = reply.headers and f"\nIts headers: {one_line(reply.headers, limits.SAMPLE_CHARS)}"
    shown = fenced(
        truncate_middle(body, 2 * limits.INLINE_CHARS if body != reply.body else limits.SAMPLE_CHARS)
    )
    return f"The real reply from {reply.url} (status {reply.status}{mark}):\n{shown}{headers}"
