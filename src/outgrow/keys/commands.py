"""Passwords that are known by their place in a command or a statement."""

import re
from collections.abc import Iterator

from outgrow.keys import looks
from outgrow.keys.scanning import Span, compiled

_GAP = r"""(?:[ ]{1,9}(?:\\\n\s{0,40})?|["'],\s{0,40}(?=["']))"""  # in a shell, or in a list of arguments
_DASH = r"""(?<![^\s"'])-"""
_ARGUMENT = r"""(?:\\?["'])?((?<=')[^'\n]{1,200}+(?=')|(?<=")[^"\n\\]{1,200}+(?=")|[^\s"'`;|)\\]{1,200}+)"""
_USER = r"""(?:\\?["'])?[^\s:"']{0,100}?["']?"""
_PORTS = r"""["']?[\d.-]+:\d"""  # what a container of the program's name publishes
_CLOSED = r"""["']?(?![^\s,\])])"""  # the argument ends here


def _option(names: str) -> str:
    return rf"{_DASH}(?:{names}){_GAP}?+(?!-)"


# Programs, and what comes before the password among their arguments. With `^`, that starts at the first.
_COMMANDS = {
    "mysql mariadb": rf"{_DASH}p(?!rint|rune|{_PORTS}|{_CLOSED})",
    "mysqladmin nmcli": " password ",
    "7z rar unrar": rf"{_DASH}p",
    "sshpass": rf"^(?:{_GAP}-v)?{_GAP}[\"']?-p{_GAP}?+",
    "docker podman buildah skopeo helm az oc cf": rf"^(?: registry)?{_GAP}[\"']?login\b.*?{_option('p')}",
    "mongo cqlsh twine": "(?<!mkdir )" + _option("p") + rf"(?!{_PORTS}|\d+(?!\S))",
    "zip unzip sqlcmd bcp mosquitto_ ipmitool": _option("P"),
    "redis-cli valkey-cli": _option("a") + "| (?:AUTH|auth) ",
    "ldap": _option("w"),
    "ssh-keygen": _option("N|P"),
    "openssl": _option("k") + "(?<=[ ])",
    "curl": _option("[a-zA-Z]{0,4}[uU]|-user|-proxy-user")
    + rf"=?(?:{_USER}:(?!{_CLOSED})|(?=[\"']?[\w-]{{20,200}}:))",  # a key may stand for the user
    "http": rf"{_option('a|-auth')}{_USER}:",
    "smbclient rpcclient": rf"{_option('U')}{_USER}%",
    "htpasswd": r" -[a-zA-Z]{0,5}b\w{0,5}(?: [^\s-]\S{0,200}){1,2} (?=\S+\s*$)",
    "lftp": rf"{_option('u')}[\w.@-]{{1,100}}+,",
    "rabbitmqctl": r" (?:add_user|change_password) \S{1,100}+ ",
    "machine": r" login \S{1,100} password ",
}
# A match takes in the whole command, so that one with no password in it is not read twice.
_ARGUMENTS = r"""[\w-]{0,20}+ (?:\.exe|\.\d|[)}])? (?=[ \t"'])
    ( (?: \\\n | [ ]"[^"\n]{0,200}+" | [ ]'[^'\n]{0,200}+' | (?![ ]\||[ ]&&|;[ ])[^\n] ){0,400} )"""

# Places that need no program's name, each under a text that it holds.
_PLACES = {
    "pass:": rf"pass\w{{0,5}}(?:=|{_GAP})[\"']?pass:{_ARGUMENT}",
    "requirepass": rf"requirepass {_ARGUMENT}",
    "masterauth": rf"masterauth {_ARGUMENT}",
    "IDENTIFIED ": rf"IDENTIFIED (?:WITH \w{{1,40}} )?BY (?=['\"]){_ARGUMENT}",
    "identified ": rf"identified (?:with \w{{1,40}} )?by (?='|\"[^\s\"]{{0,99}}\d){_ARGUMENT}",
    "PASSWORD '": rf"PASSWORD (?<= PASSWORD )(?='){_ARGUMENT}",
    "with password '": rf"with password (?='){_ARGUMENT}",
    "@tcp(": r":([^\s:\"'`]{6,100})@tcp\(",
    "sqlplus ": r"sqlplus (?:-\w+ )?\w{1,100}+/([^\s@]{1,100}+)",
    "chpasswd": rf"echo {_USER}:{_ARGUMENT}[\"']? ?\| ?(?:sudo )?chpasswd",
    "sudo -S": rf"echo {_ARGUMENT}[\"']? ?\| ?sudo -S",
    "-stdin": rf"echo (?:-n )?{_ARGUMENT}[\"']? ?\|[^\n|]{{0,200}}--password-stdin",
}
# Any program's `--password`, `--db-pass` or `-storepass`. Manuals name these too, and go on with a sentence.
_NAMED_OPTION = rf"pass(?:word|wd|phrase)?{_GAP}(?!-|pass:|env:|file:){_ARGUMENT}"
_OPTIONS_START = rf"{_DASH}-?((?:[a-z]+-)*)(?:\w*(?:store|key))?\Z"
_ONLY_PROMPTS = r"\b(?:psql|pg_[a-z]+) [^\n|;&]*\Z"
_NO_COMMAND = r""" (?:an?|the) |["'], \w+="""  # a sentence goes on, or the definition of an option
_SENTENCE = r"(?<=[.,:])|(?: [a-z]+){2}(?: [a-z]|[.,])|(?: [a-z]+)[.,](?!\w)|  "


def passwords(text: str) -> Iterator[Span]:
    for found in (*_in_commands(text), *_in_places(text), *_after_named_options(text)):
        value = found[1].rstrip(":")  # `curl -u KEY:`
        is_word = looks.is_chosen(value) and not compiled(_NO_COMMAND).match(text, found.end())
        if is_word or (looks.is_password(value) and not looks.is_stand_in(value)):
            yield found.start(1), found.start(1) + len(value)


def _in_commands(text: str) -> Iterator[re.Match[str]]:
    for programs, lead in _COMMANDS.items():
        for program in (program for program in programs.split() if program in text):
            commands = compiled(rf"(?x){program}(?:(?<![\w.-]{program})|(?<=\\[nt]{program})){_ARGUMENTS}")
            done = 0
            while command := commands.search(text, done):
                pattern = compiled(f"(?:{lead.lstrip('^')}){_ARGUMENT}")
                if found := (pattern.match if lead[0] == "^" else pattern.search)(text, *command.span(1)):
                    yield found
                done = (found or command).end()  # the rest may hold another command


def _in_places(text: str) -> Iterator[re.Match[str]]:
    for clue, pattern in _PLACES.items():
        yield from compiled(pattern).finditer(text) if clue in text else ()


def _after_named_options(text: str) -> Iterator[re.Match[str]]:
    for found in compiled(_NAMED_OPTION).finditer(text) if "pass" in text else ():
        option = compiled(_OPTIONS_START).search(text, max(0, found.start() - 40), found.start())
        if not option or compiled(_SENTENCE).match(text, found.end()):
            continue
        if not looks.names_a_password(option[1] + re.split(r"\W", found[0])[0]):
            continue
        if not compiled(_ONLY_PROMPTS).search(text, max(0, found.start() - 100), found.start()):
            yield found
