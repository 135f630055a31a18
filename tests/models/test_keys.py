"""The home's .env, as it changes under a running process."""

import pytest

from outgrow.errors import OutgrowError
from outgrow.keys import Keys


@pytest.fixture
def keys(home):
    home.env.parent.mkdir(parents=True, exist_ok=True)
    return Keys(home)


def test_a_secret_added_later_is_seen(home, keys):
    assert not keys.is_set("SHOP_TOKEN")
    home.env.write_text("SHOP_TOKEN=tok-12345")
    assert keys.secret("SHOP_TOKEN") == "tok-12345"


def test_a_secret_added_later_never_reaches_the_model(home, keys, server, asker):
    server.script("Fine")
    user = asker()
    home.env.write_text("SHOP_TOKEN=tok-12345")
    user.ask("Use tok-12345")
    assert server.requests[0].last == "Use [SHOP_TOKEN]"


def test_values_stay_masked_when_they_are_changed_or_removed(home, keys):
    home.env.write_text("SHOP_TOKEN=the-first-one")
    assert keys.get("SHOP_TOKEN") == "the-first-one"
    home.env.write_text("SHOP_TOKEN=the-second-one")
    assert keys.get("SHOP_TOKEN") == "the-second-one"
    home.env.unlink()
    assert not keys.is_set("SHOP_TOKEN")
    assert keys.mask("the-first-one the-second-one") == "[SHOP_TOKEN] [SHOP_TOKEN]"


def test_a_granted_name_is_masked_whatever_value_it_gets_later(home, keys):
    keys.secret("PIN")
    home.env.write_text("PIN=4711")
    assert keys.mask("It is 4711") == "It is [PIN]"


def test_a_broken_file_is_reported_until_mended_and_masking_goes_on(home, keys):
    home.env.write_text("SHOP_TOKEN=tok-12345")
    assert keys.is_set("SHOP_TOKEN")
    home.env.write_bytes(b"\xff")
    assert keys.mask("tok-12345") == "[SHOP_TOKEN]"
    with pytest.raises(OutgrowError, match="not UTF-8"):
        keys.get("SHOP_TOKEN")
    home.env.write_text("SHOP_TOKEN=mended")
    assert keys.get("SHOP_TOKEN") == "mended"


def test_only_names_that_a_tool_could_be_granted_are_listed(home, keys):
    home.env.write_text("SHOP_TOKEN=a\nDB_URL=b\nEMPTY=\nodd-name=c\nGEMINI_API_KEY=d\nOLLAMA_HOST=e\n")
    assert keys.names() == ["DB_URL", "SHOP_TOKEN"]
