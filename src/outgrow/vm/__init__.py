"""The disposable guest. It holds no key, has no route of its own, and is trusted in nothing."""

DEFAULT_NAME = "self-extending-agent"
