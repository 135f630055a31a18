"""Builds the orchestrator's prompt. History is trimmed here and nowhere else."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from outgrow import limits
from outgrow.config import Config
from outgrow.errors import OutgrowError
from outgrow.events import CREATE
from outgrow.images import Image, image_in
from outgrow.library.tool import Tool
from outgrow.models.messages import IMAGE_TOKENS, Declaration, Message, Prompt, estimate_tokens
from outgrow.orchestrator.memory import Memory, rules_in_force
from outgrow.prompts import prompt, today
from outgrow.text import counted, one_line, truncate_middle
from outgrow.tools.toolbox import Listed
from outgrow.turns import Act, Step, Turn

NATIVE_CREATE = Declaration(
    CREATE.lower(),
    "Have a new reusable tool written and tested",
    {"type": "object", "properties": {"description": {"type": "string"}}, "required": ["description"]},
)
_MANNER = {
    "quiet": "Answer as briefly as you can.",
    "normal": "",
    "verbose": "Explain your answers in detail.",
}
_WHOLE, _BRIEF = limits.REPLY_CHARS, 300  # characters of each text in a step
_SUMMARY_TOKENS = limits.MESSAGE_TOKENS + 50
_LEFT_OUT_TOKENS = 400
_FORESTALLED = "[NOT RUN] The user spoke first. Make the call again if it is still wanted."
_UNFINISHED = "The program stopped during this call. It may or may not have taken effect."


class Context:
    """Made once for a request, then asked for a prompt at each step."""

    def __init__(
        self,
        config: Config,
        folder: Path,
        instructions: str,
        tools: Sequence[Listed],
        memory: Memory,
        rules: Sequence[str],
    ) -> None:
        self._native = config.tool_calling == "native"
        self._tools = {tool.name: tool for tool, _ in tools}
        self._images = cache(_images_in)
        self._memory = memory
        self._system = _system(config, folder, instructions, "" if self._native else _listing(tools), rules)
        self._earlier = self._recent_turns()

    def offer(self, tools: Iterable[Tool]) -> None:
        """Tools built or found during the request: native function calling needs them declared."""
        self._tools.update({tool.name: tool for tool in tools})

    @property
    def tool_names(self) -> list[str]:
        return [NATIVE_CREATE.name, *self._tools]

    @property
    def last_turn(self) -> Turn | None:
        return self._memory.last

    def prompt(self, turn: Turn) -> Prompt:
        declared = self._declarations()
        room = limits.PROMPT_TOKENS - estimate_tokens(self._system + repr(declared))
        room -= _SUMMARY_TOKENS if self._memory.length else 0
        current = self._fitted(turn, room)
        room -= _tokens(current)
        earlier: list[Message] = []
        shown = 0
        for messages, tokens in self._earlier:
            if (room := room - tokens) < 0:
                break
            earlier, shown = messages + earlier, shown + 1
        system = "\n\n".join(filter(None, [self._system, self._memory.summary(shown, turn.start.request)]))
        return Prompt(system, earlier + current, declared)

    def _declarations(self) -> tuple[Declaration, ...]:
        if not self._native:
            return ()
        tools = self._tools.values()
        return (NATIVE_CREATE, *(Declaration(t.name, t.description[:500], t.json_schema) for t in tools))

    def _recent_turns(self) -> list[tuple[list[Message], int]]:
        """Newest first. The last one keeps its results whole if it can: follow-ups are about them."""
        turns: list[tuple[list[Message], int]] = []
        room = limits.HISTORY_TOKENS
        for turn in reversed(self._memory.recent):
            forms = [(0, _WHOLE)] * (not turns) + [(0, _BRIEF), (len(turn.steps) - 1, _BRIEF)]
            for omitted, chars in [*forms, (len(turn.steps), _BRIEF)]:
                messages = self._finished(turn, omitted, chars)
                if (tokens := _tokens(messages)) <= room:
                    break
            else:
                break
            turns.append((messages, tokens))
            room -= tokens
        return turns

    def _finished(self, turn: Turn, omitted: int, chars: int) -> list[Message]:
        opening = truncate_middle(_opening(turn), max(chars, 4 * _BRIEF)) + _left_out(turn.steps[:omitted])
        messages = [self._with_images(opening, turn.start.images, chars)]
        for step in turn.steps[omitted:]:
            messages += self._exchange(step, chars)
        if messages[-1].role == "user":
            ending = turn.result and (turn.result.answer or f"(I stopped: {turn.result.reason})")
            messages.append(Message("model", truncate_middle(ending or "(I was interrupted.)", 4 * _BRIEF)))
        return messages

    def _fitted(self, turn: Turn, room: int) -> list[Message]:
        """The request so far. When it is too long, old steps are shortened, then left out."""
        opening = self._with_images(_opening(turn), turn.start.images, _WHOLE)
        room -= _tokens([opening]) + _LEFT_OUT_TOKENS * bool(turn.steps)
        if room < limits.PROMPT_TOKENS // 10:
            message = f"The prompt, rules and request leave no room within {limits.PROMPT_TOKENS:,} tokens."
            raise OutgrowError(message, "Shorten system_prompt, the rules or AGENTS.md.")
        kept: list[Message] = []
        chars, reserve = _WHOLE, min(room // 3, 200 * len(turn.steps))
        for age, step in enumerate(reversed(turn.steps)):
            exchange = self._exchange(step, chars)
            while (tokens := _tokens(exchange)) > room - reserve and chars > _BRIEF:
                chars = _BRIEF if age else max(_BRIEF, min(chars, limits.INLINE_CHARS * 2) // 2)
                exchange = self._exchange(step, chars)
            if (room := room - tokens) < 0:
                opening = replace(opening, text=opening.text + _left_out(turn.steps[: len(turn.steps) - age]))
                break
            kept = exchange + kept
        return [opening, *kept]

    def _exchange(self, step: Step, chars: int) -> list[Message]:
        """Results and prose may be cut. Tags never are: the model would learn to write them so."""
        decision = step.decision
        results = [_result(act, chars, among_others=len(step.acts) > 1) for act in step.acts]
        results += [_FORESTALLED] * step.forestalled
        stored = tuple(path for each in step.corrections for path in each.images)
        stored += tuple(path for act in step.acts if act.outcome for path in act.outcome.stored)
        added = _added([step], chars)
        if self._native and chars > _BRIEF and len(decision.native) == len(results) > 0:
            reply = Message("model", decision.thought, decision.native)
            return [
                reply,
                replace(self._with_images(added.strip(), stored, chars), results=tuple(results)),
            ]
        results += [decision.problem] if decision.problem else []
        if not results:
            return [Message("model", truncate_middle(decision.reply, max(chars, 4 * _BRIEF)))]
        said = truncate_middle(decision.thought, chars) + decision.reply.removeprefix(decision.thought)
        return [Message("model", said), self._with_images("\n".join(results) + added, stored, chars)]

    def _with_images(self, text: str, stored: tuple[str, ...], chars: int) -> Message:
        images = self._images(stored)
        shown = images[: limits.IMAGES_IN_PROMPT] if chars > _BRIEF else ()
        note = f"\n[Left out: {counted(len(images) - len(shown), 'image')}]" * (len(shown) < len(images))
        return Message("user", text + note, images=shown)


def _system(config: Config, folder: Path, instructions: str, listing: str, chosen: Sequence[str]) -> str:
    own = config.system_prompt
    rules = "\n".join(f"- {rule}" for rule in chosen)
    if len(chosen) < len(rules_in_force(config, folder)):
        rules += "\nMore is remembered than is shown here: search_chats finds it."
    surroundings = prompt("surroundings").format(today=today(), folder=folder)
    parts = [
        own.replace("{tool_list}", listing) if "{tool_list}" in own else f"{own}\n{listing}",
        prompt(config.tool_calling),
        prompt("tags_example") * (config.tool_calling == "tags"),
        surroundings,
        rules and f"Rules (a later one outweighs an earlier):\n{rules}",
        _MANNER[config.level],
        instructions and f"This project's instructions:\n{instructions}",
    ]
    return "\n\n".join(part.strip() for part in parts if part.strip())


def _listing(tools: Sequence[Listed]) -> str:
    return "Tools:\n" + "\n".join(line for _, line in tools)


def _opening(turn: Turn) -> str:
    return "\n\n".join(filter(None, [turn.start.request, turn.start.attached, turn.previews]))


def _result(act: Act, chars: int, among_others: bool = False) -> str:
    text = act.outcome.observation if act.outcome else _UNFINISHED
    call = act.call.in_brief(80) if among_others else act.call.action
    return f"[{'RESULT' if act.ok else 'FAILED'} {call}] {truncate_middle(text, chars)}"


def _left_out(steps: Sequence[Step]) -> str:
    """So that no answer in the history seems to have come from nowhere."""
    acts = [act for step in steps for act in step.acts]
    last = "".join(f"\n{one_line(_result(act, _BRIEF, among_others=True), 150)}" for act in acts[-5:])
    calls = f"\n\n[Left out here: {counted(len(acts), 'call')} that you made, ending with:]{last}"
    return calls * bool(acts) + _added(steps, _BRIEF)


def _added(steps: Sequence[Step], chars: int) -> str:
    """The user's words are never cut, but the files that came with them may be."""
    return "".join(
        f"\n\n[The user adds:] {each.text}"
        + (each.attached and f"\n\n{truncate_middle(each.attached, chars)}")
        for step in steps
        for each in step.corrections
    )


def _images_in(stored: tuple[str, ...]) -> tuple[Image, ...]:
    paths = (path for path in map(Path, stored) if path.suffix not in (".txt", ".json") and path.is_file())
    return tuple(filter(None, (image_in(path.read_bytes()) for path in paths)))


def _tokens(messages: list[Message]) -> int:
    texts = (
        m.text + "".join(m.results) + "".join(repr(call.arguments) for call in m.calls) for m in messages
    )
    return estimate_tokens("".join(texts)) + sum(5 + IMAGE_TOKENS * len(m.images) for m in messages)
