"""How many secrets masking finds, how much ordinary text it touches, and how fast it is.

python -m bench.masking [FOLDER ...] takes the text files of the folders as ordinary text: by default, the
installed packages. With --show it prints each line that was changed, since some hold real test keys.
"""

import base64
import random
import sys
import sysconfig
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from outgrow.keys.forms import masked
from outgrow.limits import MIB
from tests.support import fake_secrets

_SIZE = 16 * MIB


def texts(folders: list[str]) -> Iterator[tuple[Path, str]]:
    for path in sorted(path for folder in folders for path in Path(folder).rglob("*") if path.is_file()):
        with suppress(UnicodeDecodeError, OSError):
            yield path, path.read_text("utf-8")


def recall() -> None:
    seeded, made, found = random.Random(0), Counter[str](), Counter[str]()
    for _ in range(1_000):
        for group, text, secret in fake_secrets.samples(seeded):
            made[group] += 1
            found[group] += secret[-12:] not in masked(text)
    for group, count in made.items():
        print(f"{group}: {found[group] / count:.2%} of {count:,} masked")


def false_alarms(folders: list[str], show: bool) -> str:
    """Returns a sample of the text."""
    size = lines = changed = 0
    sample = []
    for path, text in texts(folders):
        size, lines = size + len(text), lines + text.count("\n")
        sample += [text] * (size < 2 * _SIZE)
        if (after := masked(text)) != text:
            pairs = [
                pair for pair in zip(text.split("\n"), after.split("\n"), strict=True) if len(set(pair)) > 1
            ]
            changed += len(pairs)
            for old, new in pairs * show:
                start = max(0, new.find("[MASKED") - 50)
                print(f"{path.name}: {old[start : start + 110].strip()}")
    print(f"{changed:,} of {lines:,} lines changed, in {size / MIB:,.0f} MiB")
    return "".join(sample)


def speed(ordinary: str) -> None:
    units = {"ordinary text": ordinary, "base64": base64.b64encode(random.Random(0).randbytes(MIB)).decode()}
    hard = ("a", "key", "token=", "password=x1", "://a:", "eyJ", "-----END PRIVATE KEY-----", "sk-", "mysql ")
    for name, unit in (units | {f"{unit!r} repeated": unit for unit in hard}).items():
        text = (unit * (_SIZE // len(unit) + 1))[:_SIZE]
        began = time.process_time()
        masked(text)
        print(f"16 MiB of {name}: {time.process_time() - began:.2f} s")


if __name__ == "__main__":
    recall()
    named = [word for word in sys.argv[1:] if word != "--show"]
    speed(false_alarms(named or [sysconfig.get_path("purelib")], "--show" in sys.argv))
