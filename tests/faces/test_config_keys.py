"""A key of config.json that is no setting is named once, and kept."""

from outgrow.events import Notice


def test_a_misspelled_key_at_any_depth_is_named_once_and_kept(world):
    server = {"command": "true", "disabled": True, "excludeTool": [], "trust": True, "env": {"ANY": "name"}}
    rules = ["plain", {"text": "Be brief.", "orign": "user"}]
    world.configure(hiden=["a"], budget={"dolars": 2}, rules=rules, mcpServers={"shop": server})
    world.script("one", "two")
    agent = world.agent()
    agent.run("first")
    agent.run("second")
    said = [notice.text.removeprefix("config.json: ").split() for notice in world.seen(Notice)]
    assert [(words[0], words[-1]) for words in said] == [
        ("hiden", "hidden?"),
        ("budget.dolars", "dollars?"),
        ("rules.1.orign", "origin?"),
        ("mcpServers.shop.excludeTool", "excludeTools?"),
        ("mcpServers.shop.trust", "mcp:SERVER."),
    ]
    assert (world.config["hiden"], world.config["mcpServers"]["shop"]) == (["a"], server)


def test_a_command_names_it_apart_from_its_output(world):
    world.configure(hiden=["a"])
    world.file("a", "text\n")
    ran = world.cli("tools", "call", "read_file", "a")
    assert (ran.stdout, ran.stderr.count("hiden")) == ("text\n", 1)
