"""Builds the orchestrator's prompt. History is trimmed here and nowhere else."""

from collections.abc import Iterable, Sequence

from outgrow import limits
from outgrow.config import Config
from outgrow.errors import OutgrowError
from outgrow.events import CREATE
from outgrow.library.tool import Tool
from outgrow.models.messages import Declaration, Message, Prompt, estimate_tokens
from outgrow.orchestrator.memory import Memory
from outgrow.prompts import prompt
from outgrow.text import truncate_middle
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
_SUMMARY_TOKENS = 1_200
_UNFINISHED = "The program stopped during this call. It may or may not have taken effect."


class Context:
    """Made once for a request, then asked for a prompt at each step."""

    def __init__(self, config: Config, instructions: str, tools: Sequence[Tool], memory: Memory) -> None:
        self._native = config.tool_calling == "native"
        self._tools = {tool.name: tool for tool in tools}
        self._memory = memory
        self._system = _system(config, instructions, "" if self._native else _listing(tools))
        self._earlier = self._recent_turns()

    def offer(self, tools: Iterable[Tool]) -> None:
        """Tools built or found during the request: native function calling needs them declared."""
        self._tools.update({tool.name: tool for tool in tools})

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
        system = "\n\n".join(filter(None, [self._system, self._memory.summary(shown)]))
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
            forms = [(turn.steps, _WHOLE)] * (not turns) + [
                (turn.steps, _BRIEF),
                (turn.steps[-1:], 4 * _BRIEF),
            ]
            for steps, chars in forms:
                messages = self._finished(turn, steps, chars)
                if (tokens := _tokens(messages)) <= room:
                    break
            else:
                break
            turns.append((messages, tokens))
            room -= tokens
        return turns

    def _finished(self, turn: Turn, steps: list[Step], chars: int) -> list[Message]:
        messages = [Message("user", truncate_middle(_opening(turn), max(chars, 4 * _BRIEF)))]
        for step in steps:
            messages += self._exchange(step, chars)
        if messages[-1].role == "user":
            ending = turn.result and (turn.result.answer or f"(I stopped: {turn.result.reason})")
            messages.append(Message("model", truncate_middle(ending or "(I was interrupted.)", 4 * _BRIEF)))
        return messages

    def _fitted(self, turn: Turn, room: int) -> list[Message]:
        """The request so far. When it is too long, old steps are shortened, then left out."""
        opening = _opening(turn)
        room -= estimate_tokens(opening)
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
                opening += f"\n\n[The first {len(turn.steps) - age} steps on this request are left out.]"
                break
            kept = exchange + kept
        return [Message("user", opening), *kept]

    def _exchange(self, step: Step, chars: int) -> list[Message]:
        decision = step.decision
        results = [_result(act, chars) for act in step.acts]
        if self._native and chars > _BRIEF and len(decision.native) == len(results) > 0:
            reply = Message("model", decision.thought, decision.native)
            return [reply, Message("user", "", results=tuple(results))]
        results += [decision.problem] if decision.problem else []
        if not results:
            return [Message("model", truncate_middle(decision.reply, max(chars, 4 * _BRIEF)))]
        return [Message("model", truncate_middle(decision.reply, chars)), Message("user", "\n".join(results))]


def _system(config: Config, instructions: str, listing: str) -> str:
    own = config.system_prompt
    rules = "\n".join(f"- {rule if isinstance(rule, str) else rule.text}" for rule in config.rules)
    parts = [
        own.replace("{tool_list}", listing) if "{tool_list}" in own else f"{own}\n{listing}",
        prompt(config.tool_calling),
        rules and f"Rules:\n{rules}",
        _MANNER[config.level],
        instructions and f"This project's instructions:\n{instructions}",
    ]
    return "\n\n".join(part.strip() for part in parts if part.strip())


def _listing(tools: Sequence[Tool]) -> str:
    return "Tools:\n" + "\n".join(tool.line for tool in tools)


def _opening(turn: Turn) -> str:
    return "\n\n".join(filter(None, [turn.start.request, turn.start.attached]))


def _result(act: Act, chars: int) -> str:
    text = act.outcome.observation if act.outcome else _UNFINISHED
    return f"[{'RESULT' if act.ok else 'FAILED'} {act.call.action}] {truncate_middle(text, chars)}"


def _tokens(messages: list[Message]) -> int:
    texts = (
        m.text + "".join(m.results) + "".join(repr(call.arguments) for call in m.calls) for m in messages
    )
    return estimate_tokens("".join(texts)) + 5 * len(messages)
