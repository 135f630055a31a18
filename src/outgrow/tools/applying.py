"""What becomes of a call's staged changes: they are checked, shown, asked about, and only then made."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from outgrow import limits
from outgrow.errors import Halt, OutgrowError
from outgrow.events import Change, FilesChanged, Notice
from outgrow.keys import Keys
from outgrow.library import needs
from outgrow.questions import Question
from outgrow.text import one_line, truncate_middle
from outgrow.tools.result import ToolFailure, ToolResult, declined, refuse_masks
from outgrow.tools.run import Run
from outgrow.workspace import git, hard_links, scanner
from outgrow.workspace.changes import (
    Edit,
    Entry,
    changes_in,
    differences,
    listing,
    name_of,
    summary,
    text_of,
)
from outgrow.workspace.collecting import Staged, Unappliable
from outgrow.workspace.places import outermost, parent, within
from outgrow.workspace.policy import Policy
from outgrow.workspace.stage import CannotStage, Stage
from outgrow.workspace.undo import kept_size

_COMMAND_CHARS = 300  # all of a longer one is a key away
_LABEL_CHARS = 60
_NAMED = 5  # paths in one sentence


class Writer(NamedTuple):
    """Whose changes they are."""

    subject: str
    code: str = ""
    is_script: bool = False  # a grant to write then counts only together with `shell`


class Applier:
    def __init__(self, policy: Policy, keys: Keys) -> None:
        self._policy = policy
        self._keys = keys
        self._workspace = str(policy.workspace)

    def collect(
        self, stage: Stage, result: ToolResult, call: str = "", *, keep_caches: bool = False
    ) -> ToolResult:
        """The result with its changes, not yet made. Raises ToolFailure for any that cannot be.

        `call` is its code and arguments: a mask that it writes from those stands where a secret should.
        """
        try:
            staged = Staged(stage, keep_caches=keep_caches)
            self._check_allowed(staged)
        except Unappliable as error:
            raise self._failure(error) from None
        if spelled := self._keys.labels_in(call):
            refuse_masks(spelled & set().union(*self._masks_written(staged).values()))
        return replace(result, changes=changes_in(staged.edits), staged=staged) if staged.edits else result

    def apply(self, run: Run, result: ToolResult, writer: Writer) -> ToolResult:
        """Raises ToolFailure, with nothing changed, if they are refused or are out of date."""
        if not (staged := result.staged):
            return result
        told = summary(result.changes)
        try:
            if run.dry_run:
                if result.changes:
                    listed = listing(result.changes, self._workspace, None)
                    run.emit(Notice(f"Dry run of {writer.subject}: {told.lower()}.\n{listed}"))
                note = f"[A dry run, so this was discarded, and later calls do not see it: {told}]"
                return replace(result, staged=None, note=note * bool(result.changes))
            staged.check_current()
            unseen = ""
            if result.changes and self._asked(run, result, staged, writer):
                staged.check_current()
            elif run.user:
                unseen = self._shown_afterwards(result.changes, staged)
            staged.flush()
            run.changes.apply(staged.edits, staged.slots, self._label(writer))
        except Unappliable as error:
            raise self._failure(error) from None
        except OutgrowError as error:
            raise ToolFailure(str(error)) from None
        finally:
            staged.stage.discard()
        if result.changes:
            run.emit(FilesChanged(_written(result.changes), unseen))
        return replace(
            result, staged=None, repeatable=False, note=f"[Applied. {told}]" * bool(result.changes)
        )

    def may_write_directly(self, run: Run, writer: Writer, why: CannotStage) -> bool:
        """Where there can be no stage, the question comes first. Unattended, the grants answer it."""
        warning = f"Changes cannot be staged here, so they cannot be previewed or undone. {why.message}"
        wanted = [f"write:{self._workspace}", *[f"shell:{self._workspace}"] * writer.is_script]
        # Only a look at the changes can keep a protected file from being created.
        if run.dry_run or run.draft or self._policy.leads_to_fixed(self._workspace):
            return False
        if run.user:
            shown = writer.code * writer.is_script
            question = Question(f"May {writer.subject} change files? {warning}", shown, "text", writer.code)
            if not run.confirm(question):
                return False
        elif all(run.holds(writer.subject, need) for need in wanted):
            run.emit(Notice(warning))
        else:
            return False
        run.changes.note_unstaged(self._label(writer))
        return True

    def _shown_afterwards(self, changes: Sequence[Change], staged: Staged) -> str:
        """What is gone from its place, and how the first files were edited. New ones are only named."""
        edited = set(_written([each for each in changes if each.verb == "changes"])[:_NAMED])
        gone = listing([each for each in changes if each.verb in ("moves", "deletes")], self._workspace)
        edits = [edit for edit in staged.edits if edit.path in edited]
        return self._keys.mask(f"{gone}\n{differences(edits, self._workspace, staged.find)}".strip())

    def _label(self, writer: Writer) -> str:
        """What the history calls a change that no request made."""
        code = f' "{one_line(self._keys.mask(writer.code), _LABEL_CHARS)}"' if writer.is_script else ""
        return writer.subject + code

    def _asked(self, run: Run, result: ToolResult, staged: Staged, writer: Writer) -> bool:
        """Whether it took a question. Raises unless the changes may be made."""
        lacking, warnings = self._lacking(run, staged.edits, writer), list(self._warnings(staged))
        if not lacking and not warnings:
            return False
        told = f"{writer.subject}: {summary(result.changes)}."
        if not run.user:
            remedy = needs.to_allow(lacking) if not warnings else "No flag allows that: use the chat."
            raise Halt("human_handoff", " ".join([told, *warnings, "Nothing was changed.", remedy]))
        diff = differences(staged.edits, self._workspace, staged.find, raw=not writer.code)
        shown = listing(result.changes, self._workspace)
        whole = listing(result.changes, self._workspace, None)
        # What git would run is never behind a key, and a file tool's diff says more than its one name.
        runs_code = differences(self._running_code(staged), self._workspace, staged.find, raw=True)
        is_diff = bool(diff) and not writer.code
        # A part of a Python script would say little.
        is_command = writer.is_script and (writer.subject == "run_bash" or "\n" not in writer.code.strip())
        command = (
            f"$ {truncate_middle(writer.code.strip(), _COMMAND_CHARS)}".replace("\n", "\n  ") * is_command
        )
        question = Question(
            " ".join([told, *(warnings or ["`outgrow undo` can take it back."]), "Apply?"]),
            diff if is_diff else f"{command}\n{shown}\n{runs_code}".strip(),
            code=writer.code,
            lasting=not warnings,
            diff="" if is_diff else f"{whole * (whole != shown)}\n{diff}".strip(),
        )
        if not run.put(writer.subject, lacking, question):
            raise declined("Nothing was changed.")
        return True

    def _lacking(self, run: Run, edits: Sequence[Edit], writer: Writer) -> list[str]:
        held, own = run.held(writer.subject), self.own_folders()
        allowed = needs.written_paths(held) + own * (f"write:{self._workspace}" in held)
        paths = (edit.path for edit in edits if not edit.private and not edit.is_passage)
        # A folder may be made on the way to one that is granted.
        leading = {edit.path for edit in edits if not edit.before and edit.after and edit.after.is_folder}
        # A link in place of a granted path would take the next `--allow` for it anywhere.
        links = {edit.path for edit in edits if edit.after and edit.after.kind == "link"}
        others = [
            path
            for path in paths
            if not within(parent(path) if path in links else path, allowed)
            and not (path in leading and any(within(a, [path]) for a in allowed))
        ]
        outside = [path for path in others if not within(path, own)]
        wanted = [f"write:{self._workspace}"] * (len(outside) < len(others))
        wanted += [needs.writing(p) for p in dict.fromkeys(map(parent, outside)) if not within(p, outside)]
        shell = f"shell:{self._workspace}"
        return wanted + [shell] * (writer.is_script and shell not in held)

    def own_folders(self) -> list[str]:
        """What `write` covers: the workspace, and the repository that it is a part or a worktree of."""
        top = git.enclosing(self._workspace)
        return [
            path
            for path in (self._workspace, top and f"{top}/.git", git.shared_folder(top or self._workspace))
            if path
        ]

    def _warnings(self, staged: Staged) -> Iterator[str]:
        """What is asked about whatever was granted."""
        edits = [edit for edit in staged.edits if not edit.private and not edit.is_passage]
        files = (edit.path for edit in edits if edit.before and not edit.before.is_folder)
        untracked = git.untracked_by(edits, staged.find, self._workspace)
        kinds: dict[str, Iterable[str]] = {
            "It deletes what is hidden from tools": (
                path for path in files if self._is_hidden(path, staged) and path not in staged.hidden_moves
            ),
            # A hidden file that has no double looks deleted.
            "It takes what is hidden from tools out of git": (
                path
                for path in untracked
                if self._policy.hidden(path)
                and not within(path, staged.stage.covered)
                and Path(path).exists()
            ),
            "It could make git run code": (edit.path for edit in self._running_code(staged)),
            "It writes what looks like the mask of a secret": self._masks_written(staged),
            "Through a hard link, it changes a protected or outside file": self._linked(edits, staged),
            "It changes what the agent is told to do": self._policy.instructing(edit.path for edit in edits),
        }
        for warning, paths in kinds.items():
            if found := sorted(paths):
                names = ", ".join(name_of(path, self._workspace) for path in found[:_NAMED])
                yield f"{warning}: {names}{' and more' * (len(found) > _NAMED)}."
        if kept_size(edits) > limits.UNDO_SIZE:
            yield f"It cannot be undone: what it replaces is over {limits.UNDO_SIZE // limits.MIB:,} MiB."

    def _running_code(self, staged: Staged) -> list[Edit]:
        return git.running_code(staged.edits, staged.find, self._workspace)

    def _masks_written(self, staged: Staged) -> dict[str, set[str]]:
        """By path. Files that are replaced are searched first, since there a secret could be lost."""
        room, written = limits.SEARCHED_FOR_MASKS, {}

        def labels_in(path: str, entry: Entry | None) -> set[str]:
            return self._keys.labels_in(text_of(path, entry, staged.find) or "")

        for edit in sorted(staged.edits, key=lambda edit: not edit.before):
            new = edit.after
            if not new or not new.slot.startswith("new") or edit.private or "/.git/" in edit.path:
                continue
            if room > 0 and new.size <= limits.DIFF_SIZE:
                room -= max(new.size, 4 * limits.KIB)
                if (labels := labels_in(edit.path, new)) and (
                    added := labels - labels_in(edit.path, edit.before)
                ):
                    written[edit.path] = added
        return written

    def _linked(self, edits: Sequence[Edit], staged: Staged) -> set[str]:
        def is_plain(path: str) -> bool:
            is_gits = "/.git/" in path or "/hooks/" in path or path.endswith("/config")
            return not (is_gits or self._policy.protected(path) or self._policy.instructing([path]))

        written = [edit.path for edit in edits if edit.after and edit.after.in_place]
        folders = outermost([self._workspace, *(layer.root for layer in staged.stage.layers)])
        return hard_links.with_names_elsewhere(written, folders, is_plain)

    def _is_hidden(self, path: str, staged: Staged) -> bool:
        return within(path, staged.stage.secrets) or self._policy.hidden(path)

    def _check_allowed(self, staged: Staged) -> None:
        policy, arrived = self._policy, set(staged.hidden_moves.values())
        for source, path in staged.hidden_moves.items():
            # A pipe or a socket is masked under any name.
            stays_hidden = not self._is_hidden(source, staged) or policy.hidden(path, source)
            if not (stays_hidden and scanner.is_searched(path)):
                raise Unappliable(source, "is hidden, and would not be where it was moved")
        for edit in staged.edits:
            if edit.private or edit.is_passage:
                continue
            is_placed = bool(edit.after and not edit.after.is_folder)
            is_diversion = is_placed or bool(edit.before and edit.before.kind == "link")
            if policy.is_fixed(edit.path) or (is_diversion and policy.leads_to_fixed(edit.path)):
                raise Unappliable(edit.path, "is protected: no tool may change it")
            # A new file may have a secret's name, as in a clone. It is hidden from then on.
            replaces = within(edit.path, staged.stage.secrets) or (edit.before and policy.hidden(edit.path))
            if is_placed and replaces and edit.path not in arrived:
                raise Unappliable(edit.path, "is hidden: no tool may write it")
            folder = parent(edit.path)
            if is_placed and edit.path.endswith("/pyvenv.cfg") and policy.hidden(folder):
                holds_secrets = Path(folder).exists() or any(within(path, [folder]) for path in arrived)
                if holds_secrets:
                    raise Unappliable(edit.path, "would pass a hidden folder off as an environment")

    def _failure(self, error: Unappliable) -> ToolFailure:
        return ToolFailure(
            f"Nothing was changed, since {name_of(error.path, self._workspace)} {error.reason}.", "denied"
        )


def _written(changes: Sequence[Change]) -> tuple[str, ...]:
    files = (each for each in changes if not each.is_folder and "/.git/" not in each.path)
    return tuple(each.path for each in files if each.verb in ("creates", "changes"))
