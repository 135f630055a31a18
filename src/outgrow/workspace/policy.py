"""What no tool may see, and what no tool may change, whatever it was granted."""

import os
import re
import site
import sys
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from outgrow import paths
from outgrow.paths import Home
from outgrow.workspace.globs import Globs
from outgrow.workspace.key_files import SECRET_NAMES, is_key_file
from outgrow.workspace.key_files import is_secret_name as is_secret_name
from outgrow.workspace.places import within
from outgrow.workspace.project import linked_instructions

# Under the user's home folder.
_CREDENTIALS = """
    .docker .npmrc .yarnrc.yml .my.cnf .s3cfg .boto .oci .pki .terraform.d .terraformrc .ollama/id_ed25519
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties
    .cache/huggingface/token .cache/huggingface/stored_tokens .huggingface .kaggle .Xauthority
    .claude .claude.json .codex .gemini .mozilla .thunderbird .var/app snap
    .bash_history .zsh_history .python_history .psql_history .mysql_history .node_repl_history
"""
_CONFIG_CREDENTIALS = """
    gcloud gh glab-cli hub git/credentials rclone op sops doctl containers/auth.json github-copilot
    io.datasette.llm google-chrome chromium BraveSoftware microsoft-edge mozilla
"""
_DATA_CREDENTIALS = "keyrings kwalletd python_keyring uv/credentials fish/fish_history"

# What a shell, an editor or a login runs unasked. uv's cache is hard-linked into environments.
_START_UP = """
    .profile .bashrc .bashrc.d .bash_profile .bash_login .bash_logout .bash_aliases .bash_completion .inputrc
    .zshenv .zprofile .zshrc .zlogin .zlogout .oh-my-zsh .cshrc .tcshrc .kshrc .login .pam_environment
    .xprofile .xinitrc .xsession .xsessionrc .gitconfig .vimrc .vim .emacs .emacs.d .tmux.conf .pip
    .config .local/bin .local/lib bin .cargo/env .cargo/bin .rustup .pyenv .nvm .asdf .sdkman .cache/uv
"""
_DATA_START_UP = "applications systemd dbus-1 bash-completion fish nvim"
_CHECKOUT_CODE = """
    src vm scripts .ci .venv main.py tool_registry.py tool_coder.py pyproject.toml requirements.txt
"""

# In a repository's .git folder: what git runs, and what tells it where to look. Read-only without a stage.
GIT_CONTROLS = ("hooks", "config", "config.worktree", "commondir")
_INSTRUCTING = re.compile(r"/(AGENTS\.md|\.(agents|claude)(/skills(/.*)?)?)$", re.DOTALL)


class Policy:
    """The rules, for the mounts and the built-in file tools alike. Paths are absolute and resolved."""

    def __init__(self, home: Home, workspace: Path) -> None:
        self.home = home
        self._workspace = workspace
        self.globs = Globs((), "")

    def hide(self, globs: Iterable[str]) -> None:
        """Take these as what the user hides besides."""
        if (globs := tuple(globs)) != self.globs.written:
            self.globs = Globs(globs, str(self.workspace))

    @cached_property
    def workspace(self) -> Path:
        return self._workspace.resolve()

    def hidden(self, path: Path | str, source: str = "") -> bool:
        """With a `source`: whether that file would be, once it is moved to the path."""
        path = str(path)
        if within(path, self.hidden_places) or is_key_file(path, source):
            return True
        names = path.split("/")
        if self.globs.written and any(map(self.globs.fit, accumulate(names, "{}/{}".format))):
            return True
        # `python -m venv .env` makes a folder that holds no secret.
        return any(
            is_secret_name(name) and not os.path.isfile("/".join([*names[: depth + 1], "pyvenv.cfg"]))
            for depth, name in enumerate(names)
            if name.startswith(".")
        )

    def protected(self, path: Path | str) -> bool:
        """Read-only even with the grant to write. What is hidden is protected too."""
        path = str(path)
        return within(path, self.protected_places) or self.hidden(path)

    def is_fixed(self, path: str) -> bool:
        """Whether no change to it is ever applied, not even on a yes."""
        return within(path, self.protected_places) or within(path, self.hidden_places)

    def leads_to_fixed(self, path: str) -> bool:
        """Whether a link or a file there would stand in for one of such a place's folders."""
        return path in self._above_fixed

    def instructing(self, paths: Iterable[str]) -> set[str]:
        """Those that are, or lead to, instructions or a skill."""
        places = {str(self.home.skills), *linked_instructions(self.workspace, self.home.skills)}
        return {path for path in paths if _INSTRUCTING.search(path) or within(path, places)}

    @cached_property
    def _above_fixed(self) -> frozenset[str]:
        """Above each place as it is named, where a folder may be a link, and as it really lies."""
        places = (
            *self._to_hide(),
            *self._to_protect(),
            *map(Path, self.protected_places | self.hidden_places),
        )
        return _both_ways(*{folder for place in places for folder in place.parents})

    @cached_property
    def hidden_places(self) -> frozenset[str]:
        """Hidden by where they are, whether or not they exist."""
        return _both_ways(*self._to_hide())

    @cached_property
    def protected_places(self) -> frozenset[str]:
        return _both_ways(*self._to_protect())

    def _to_hide(self) -> tuple[Path, ...]:
        return (
            *(place for home in self._homes() for place in (home.env, home.chats, home.state)),
            *filter(os.path.isfile, filter(os.path.islink, [self.workspace / ".env"])),
            *_under(Path.home(), " ".join(SECRET_NAMES) + _CREDENTIALS),
            *_under(_config_folder(), _CONFIG_CREDENTIALS),
            *_under(paths.data_folder().parent, _DATA_CREDENTIALS),
            *_under(Path("/etc"), "shadow shadow- gshadow gshadow- ssh ssl/private pki/tls/private"),
        )

    def _to_protect(self) -> tuple[Path, ...]:
        checkout = paths.checkout()
        environment = (sys.prefix, sys.base_prefix, site.getusersitepackages())
        return (
            paths.PACKAGE,
            # Where Python is the system's, /usr/src/app is still a workspace like any other.
            *(place for prefix in environment for place in _installation(Path(prefix))),
            *(_under(checkout, _CHECKOUT_CODE) if checkout else ()),
            *(place for home in self._homes() for place in (home.config, home.orchestration, home.tools)),
            *(place for place in _under(Path.home(), _START_UP) if not self._is_project_in(place)),
            *_under(_config_folder(), "fish git systemd autostart environment.d uv pip"),
            *_under(paths.data_folder().parent, _DATA_START_UP),
        )

    def _homes(self) -> list[Home]:
        """This one and the default ones: the guest's SSH keys are in the data folder's state."""
        return [self.home, *(Home(root) for root in (paths.data_folder(), paths.checkout()) if root)]

    def _is_project_in(self, place: Path) -> bool:
        """Whoever starts the agent in ~/.config/nvim or ~/bin means to work there."""
        return self.workspace.is_relative_to(place)


def _installation(prefix: Path) -> list[Path]:
    return _under(prefix, "bin lib lib64") if str(prefix) in ("/usr", "/usr/local") else [prefix]


def _config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _under(folder: Path, names: str) -> list[Path]:
    return [folder / name for name in names.split()]


def _both_ways(*places: Path) -> frozenset[str]:
    """Each place where it stands and, if it is a link, where it leads."""
    folders = {parent: os.path.realpath(parent) for parent in {place.parent for place in places}}
    standing = {f"{folders[place.parent].rstrip('/')}/{place.name}" for place in places}
    return frozenset(standing | set(map(os.path.realpath, filter(os.path.islink, standing))))
