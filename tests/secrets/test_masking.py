"""Secrets are known by their form, and ordinary text is left as it is."""

import base64
import hashlib
import uuid
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outgrow.keys import Keys
from outgrow.paths import Home
from tests.support import fake_secrets
from tests.support.fake_secrets import drawn, key_block

DIGEST = hashlib.sha256(b"").hexdigest()
ORDINARY = [
    "AUTHOR_NAME=Jane Smith",
    "DB_PASSWORD=postgres",
    "DB_PORT=5432",
    "token = get_token()",
    "token = base64.b64encode(raw)",
    "password = args.password1",
    "connect(password=password1, api_key=settings.API_KEY_V2)",
    "secret: Ed25519PrivateKey,",
    "EC_KEY *d2i_ECPrivateKey_fp(FILE *fp);",
    "API_KEY=${SHOP_API_KEY_2}",
    "API_KEY=your-api-key-goes-here-123",
    "password: '{{ vault_password_1 }}'",
    "PASSWORD_FILE=/run/secrets/db1",
    "PWD=/home/jane/project2024",
    "max_tokens=100000000",
    "eos_token = '<|im_end_2|>'",
    "postgres://postgres:postgres@db:5432/shop",
    "https://user:password@example.com",
    "https://example.com:8080/@jane",
    "ssh://git@example.com:22/a",
    "sk-learn-is-not-the-name-of-the-package",
    "ghp_" + "x" * 36,
    f"commit {DIGEST[:40]} sha256={DIGEST}",
    f'{{"key": "{uuid.UUID(DIGEST[:32])}", "cache_key": "{DIGEST}", "password_hash": "{DIGEST}"}}',
    f'{{"nextPageToken": "{drawn(Random(0))}", "token_id": "{DIGEST}"}}',
    "data:image/png;base64," + base64.b64encode(Random(0).randbytes(300_000)).decode(),
    key_block(Random(0), "CERTIFICATE"),
    'if "-----BEGIN PRIVATE KEY-----" in text and "-----END PRIVATE KEY-----" in text:',
]


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    return Keys(Home(tmp_path_factory.mktemp("home")))


@pytest.mark.parametrize("text", ORDINARY, ids=lambda text: text[:40])
def test_ordinary_text_is_unchanged(keys, text):
    assert keys.mask(text) == text


def test_each_form_is_masked_nearly_every_time(keys):
    random = Random(0)
    rounds = [
        [secret[-12:] in keys.mask(text) for _, text, secret in fake_secrets.samples(random)]
        for _ in range(200)
    ]
    assert max(map(sum, zip(*rounds, strict=True))) <= 6


def test_only_the_secret_goes(keys):
    secret = drawn(Random(1))
    text = f"é url = https://jane:{secret}@git.test/a?api_key={secret}&page=2 or ghp_{secret}."
    assert keys.mask(text) == text.replace(secret, "[MASKED_SECRET]")


def test_a_key_block_keeps_its_edges_and_its_line_numbers(keys):
    lines = key_block(Random(2)).split("\n")
    hidden = [lines[0], *["[MASKED_SECRET]"] * (len(lines) - 2), lines[-1]]
    assert keys.mask("\n".join([*lines, DIGEST])) == "\n".join([*hidden, DIGEST])


@given(st.integers(0, 10_000), st.text(), st.text())
def test_masking_twice_is_masking_once_and_any_mask_is_recognised(keys, seed, before, after):
    random = Random(seed)
    _, sample, _ = random.choice(list(fake_secrets.samples(random)))
    masked = keys.mask(text := f"{before}\n{sample}\n{after}")
    assert keys.mask(masked) == masked
    assert masked == text or keys.labels_in(masked)


@pytest.mark.parametrize("unit", ["key", "token=", "password=x1", "://a:", "eyJ", "a", "sk-"])
def test_a_long_repetitive_text_is_got_through(keys, unit):
    assert keys.mask(unit * 300_000 + " end").endswith(" end")


def test_plain_values_of_the_homes_env_are_not_masked_even_when_granted(tmp_path):
    (tmp_path / ".env").write_text("AUTHOR_NAME=Jane Smith\nDB_PASSWORD=postgres\nDB_PORT=5432\nPIN=4711")
    keys = Keys(Home(tmp_path))
    for name in keys.names():
        keys.secret(name)
    text = "Jane Smith runs postgresql, image postgres:16, on 5432 in 1.5432 or 1.4711 s"
    assert keys.mask(f"{text} with 4711") == f"{text} with [PIN]"


def test_a_known_value_that_was_cut_is_masked(tmp_path):
    (tmp_path / ".env").write_text(f"SHOP_TOKEN={(secret := drawn(Random(3)))}")
    masked = Keys(Home(tmp_path)).mask(f"a {secret[:20]}\nfile:2: {secret[20:]} b")
    assert masked == "a [SHOP_TOKEN]\nfile:2: [SHOP_TOKEN] b"
