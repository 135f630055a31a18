"""What a small local model can do, with nothing scripted and nothing seeded.

    python -m bench.small_model jobs [--tuning]   ten one-step jobs, each within 180 s
    python -m bench.small_model tools             five tools: built, used, and reused after a restart

It starts an Ollama with SmolLM2-1.7B-Instruct (a 3.4 GB download), unless --model names another. The prompts
were tuned on the jobs that --tuning runs, and not on the others.
"""

import argparse
import os
import re
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from outgrow import Agent
from tests.support.ollama import SMALL, real_ollama

FILES = {
    "scores.txt": "".join(f"{n * 37 % 101}\n" for n in range(1, 41)),
    "app.log": "".join(f"{'ERROR' if n % 7 == 0 else 'INFO'} request {n}\n" for n in range(1, 121)),
    "people.csv": "name,age\nAda,36\nBo,52\nCy,19\nDi,44\n",
    "prices.csv": "item,price\n" + "".join(f"part{n},{n * 3 + 1}\n" for n in range(30)),
    "settings.json": '{"host": "example.org", "port": 8123, "debug": false}',
    "poem.txt": "the rain in spain stays mainly in the plain\nand the wind in the west\n",
    "names.txt": "ann\nbob\nann\ncy\nbob\ndee\nann\neve\n",
}
TUNING = [
    ("What is 48271 times 9133?", 48271 * 9133),
    ("How many lines are in app.log?", 120),
    ("How many days are there from 2023-03-14 to 2024-01-05?", 297),
    ("What is the largest number in scores.txt?", 100),
    ("What is the sum of the age column in people.csv?", 151),
    ("Reverse the word 'lighthouse'.", "esuohthgil"),
    ("What is 2 to the power 45?", 2**45),
    ("How many words does poem.txt have?", 15),
]
HELD_OUT = [
    ("Add up all the whole numbers from 1 to 987.", 987 * 988 // 2),
    ("How many lines of app.log contain ERROR?", 17),
    ("How many days lie between 1999-11-30 and 2021-06-15?", 7868),
    ("What do the numbers in scores.txt add up to?", sum(n * 37 % 101 for n in range(1, 41))),
    ("Which port does settings.json set?", 8123),
    ("What is the highest price in prices.csv?", 88),
    ("How many different names are in names.txt?", 5),
    ("What is the greatest common divisor of 123456 and 7890?", 6),
    ("What day of the week was 1969-07-20?", "Sunday"),
    ("Write 48879 in hexadecimal.", "beef"),
]
TOOLS = [  # what it does, then an input and its result for the first use and for the second
    ("counts the vowels in a word", ("banana", 3), ("education", 5)),
    ("gives the factorial of a number", (7, 5040), (9, 362880)),
    ("reverses a word", ("planet", "tenalp"), ("garden", "nedrag")),
    ("sums the digits of a number", (98765, 35), (4321, 10)),
    ("converts Celsius to Fahrenheit", (35, 95), (85, 185)),
]


def asked(home, model, request, expected, seconds):
    """The result, if its answer gives what is expected and a tool has run."""
    began = time.monotonic()
    with Agent(
        home=home / "home", workspace=home / "work", model=model, allow="install", budget={"seconds": seconds}
    ) as agent:
        result = agent.run(request)
    took, ran = time.monotonic() - began, [call.name for call in result.calls if call.ok]
    gives = re.search(rf"(?<!\d){expected}(?!\d)", result.answer.replace(",", ""), re.IGNORECASE)
    right = bool(gives and ran and result.status == "success" and took <= seconds)
    print(f"{'right' if right else 'WRONG'} {took:4.0f} s {result.steps} calls  {request}", flush=True)
    print(f"      {result.answer[:100]!r} {result.reason[:200]}", flush=True)
    return result if right else None


def fresh(folder):
    """Always at one path, as a user's folder is. The prompt names it, so Ollama's cache depends on that."""
    home = Path(folder, "job")
    if home.exists():
        home.rename(tempfile.mkdtemp(dir=folder))
    (home / "work").mkdir(parents=True)
    for name, content in FILES.items():
        (home / "work" / name).write_text(content)
    return home


def gets_far(home, model, does, first, second, seconds=900):
    """Whether a tool is built and used, and then reused by a new agent."""
    request = f"Make a tool that {does}, and use it on {first[0]!r}."
    if not asked(home, model, request, first[1], seconds) or not (kept := list(home.glob("home/tools/*.py"))):
        return False
    again = asked(home, model, f"Use the tool that {does} on {second[0]!r}.", second[1], seconds)
    return bool(again) and [call.name for call in again.calls if call.ok][-1] == kept[0].stem


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["jobs", "tools"])
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--model")
    parser.add_argument("--keep", help="a folder in which to leave each home")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = options.keep or stack.enter_context(tempfile.TemporaryDirectory())
        if not (model := options.model):
            env, name = stack.enter_context(real_ollama(SMALL))
            os.environ.update(env)
            model = f"ollama:{name}"
        if options.what == "tools":
            done = [gets_far(fresh(folder), model, *tool) for tool in TOOLS]
        else:
            done = [
                asked(fresh(folder), model, *job, 180) for job in (TUNING if options.tuning else HELD_OUT)
            ]
    print(f"{sum(map(bool, done))} of {len(done)}")


if __name__ == "__main__":
    main()
