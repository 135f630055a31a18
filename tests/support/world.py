"""A home, a workspace and a model server with scripted replies for each role."""

import json
import os
import subprocess
import sys
import textwrap
from collections import defaultdict, deque

from outgrow import Agent
from outgrow.prompts import prompt

FACTORIAL = '''\
tool_name = "factorial"
tool_description = "The factorial of a whole number"


def tool_func(n: int) -> int:
    """Return n!."""
    product = 1
    for factor in range(2, n + 1):
        product *= factor
    return product
'''
OFF_BY_ONE = FACTORIAL.replace("n + 1", "n")
FACTORIAL_TESTS = """\
from tool import tool_func


def test_zero():
    assert tool_func(0) == 1


def test_three():
    assert tool_func(3) == 6


def test_five():
    assert tool_func(5) == 120
"""


def tool_source(name, parameters, body, description=None, **declared):
    lines = [f"tool_name = {name!r}", f"tool_description = {description or name.replace('_', ' ')!r}"]
    lines += [f"tool_{key} = {value!r}" for key, value in declared.items()]
    code = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return "\n".join(lines) + f"\n\n\ndef tool_func({parameters}):\n{code}\n"


def first_call(**arguments):
    return f"\n\ntool_first_call = {arguments!r}\n"


def script(code):
    return f"[TOOL: run_python()]\n```python\n{code}\n```"


FETCH = "import urllib.request\nreturn urllib.request.urlopen(f'http://wttr.in/{city}').read().decode()"
WEATHER = tool_source("get_weather", "city: str", FETCH, permissions={"network": ["wttr.in"]})
WEATHER_TESTS = """
def test_it_gives_the_reply(http):
    http("http://wttr.in/Paris", "Sunny")
    assert tool_func("Paris") == "Sunny"
"""


def suite(*assertions):
    tests = (f"def test_{n}():\n    assert {check}\n" for n, check in enumerate(assertions))
    return "from tool import tool_func\n\n\n" + "\n\n".join(tests)


def role_of(request):
    roles = ("coder", "tester", "reflector")
    return next((role for role in roles if request.system == prompt(role)), "orchestrator")


def echo(request):
    """A scripted answer that repeats the result which it was given."""
    return f"Got: {request.last}"


class Person:
    """Gives scripted answers, and remembers what it was asked."""

    def __init__(self, *answers):
        self.answers = list(answers)
        self.questions = []

    def approve(self, question):
        self.questions.append(question)
        return self.answers.pop(0)

    reply = approve


class World:
    def __init__(self, folder, server):
        self.home, self.workspace, self.server = folder / "home", folder / "workspace", server
        (self.home / "tools").mkdir(parents=True)
        self.workspace.mkdir()
        self.events = []
        self.otherwise = {"reflector": "{}"}  # by role: the reply once its script has run out
        self.agents = []
        self._scripts = defaultdict(deque)
        server.respond = self._respond
        server.count_tokens = lambda text: 1

    @property
    def env(self):
        return {**os.environ, **self.server.env, "OUTGROW_HOME": str(self.home)}

    def script(self, *orchestrator, **others):
        for role, replies in {"orchestrator": orchestrator, **others}.items():
            self._scripts[role].extend(replies)

    def asked(self, role="orchestrator"):
        return [request for request in self.server.requests if role_of(request) == role]

    def agent(self, **options):
        options = {"home": self.home, "workspace": self.workspace, "on_event": self.events.append, **options}
        self.agents.append(Agent(**options))
        return self.agents[-1]

    def run(self, *replies, request="do it", **options):
        """One request to a new agent, whose orchestrator gives these replies."""
        self.script(*replies)
        return self.agent(**options).run(request)

    def cli(self, *arguments, input=None, env=None, **options):
        return subprocess.run(
            [sys.executable, "-m", "outgrow", *map(str, arguments)],
            **({"stdin": subprocess.DEVNULL} if input is None else {"input": input}),
            **{"cwd": self.workspace, "capture_output": True, "text": True, "timeout": 120, **options},
            env=self.env | (env or {}),
        )

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def tool(self, name, *definition, **declared):
        """Drop a tool into the library, as a user would."""
        path = self.home / "tools" / f"{name}.py"
        path.write_text(tool_source(name, *definition, **declared))
        return path

    def build(self, source=FACTORIAL, tests=FACTORIAL_TESTS, request="a tool", **options):
        self.script(coder=[source], tester=[tests])
        built = self.agent(**options).build(request)
        assert built.tool, built.text
        return built.tool

    def file(self, name, content):
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def configure(self, **settings):
        (self.home / "config.json").write_text(json.dumps(settings))

    @property
    def config(self):
        return json.loads((self.home / "config.json").read_text())

    @property
    def manifest(self):
        path = self.home / "tools/manifest.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def _respond(self, request):
        role = role_of(request)
        return self._scripts[role].popleft() if self._scripts[role] else self.otherwise.get(role)
