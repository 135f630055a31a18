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
    "https://registry.test:443/@babel/core",
    "http://localhost:$PORT/v1/a@b",
    "password: req.body?.password,",
    "password: form.password2",
    "password = sha256_digest",
    "SECRET_REGION=us-east-1",
    f'auth.get_user("{uuid.UUID(DIGEST[:32])}")',
    f"Cookie: lang=en; theme=dark commit={DIGEST}",
    'name_pat = "Q1_2024_report_v2"',
    "S3_KEY=exports/2024/01/05/a1.csv",
    '"password": "VARCHAR(255)"',
    "arn:aws:secretsmanager:us-east-1:123456789012:secret:db-AbC123",
    f"oci://nginx:latest@sha256:{DIGEST}",
    f'{{"token": null, "commit": "{DIGEST}"}}',
    "password = DEFAULT_PASSWORD_2024",
    "password = Settings.ADMIN_2024",
    "Cookie: theme=dark; last_page=quarterly-report-overview",
    "Set-Cookie: lang=en; Expires=Wed, 21 Oct 2026 07:28:00 GMT; Path=/a1/B2/c3/D4/e5/F6",
    "password: user.new_value1",
    "secret: process.env.JWT_SECRET!",
    "secret: x25519.X25519PrivateKey",
    "val password: Password?",
    "var password: NSString?",
    "var password: NSString!",
    "password: Option<Vec<u8>>",
    "password = b64(md5(aB[0]))",
    "PASSWORD=os.environ['DB_1']",
    "DB_PASSWORD=$db_password1",
    'url = "a?password="+e.b(t,N)[0].c(r,X)+"&b"',
    'TOKEN = "[a-zA-Z_][a-zA-Z0-9_]*"',
    "if not password:\n    errors_v2",
    "--- PASS: TestParse/utf8-input (0.00s)",
    '#define TLS_PSK_WITH_AES_128 "PSK-AES128-CCM"',
    'SORT_KEY = "%Y-%m-%dT%H:%M:%S.%fZ"',
    "PASS: tests/base64.sh",
    '"generate-password": "^1.7.1-beta"',
    "existingSecret: postgres15-auth",
    '"password": "Password*"',
    "Password: required!",
    "docker run --name mysql -p3306:3306 mysql && mkdir -p build/x86_64",
    'curl -u "$USER:$API_TOKEN_2" https://shop.test/?key=customer_name_and_address',
    "\x1b[31mpassword\x1b[0m: \x1b[1mrequired\x1b[0m",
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


def assert_only_it_goes(keys, form, secret):
    assert keys.mask(form.replace("…", secret)) == form.replace("…", "[MASKED_SECRET]")


@pytest.mark.parametrize("form", ["DB_PASSWORD=…", "PGPASSWORD=… psql", "a:\n  password: …  # ours\nb: 1"])
@pytest.mark.parametrize(
    "secret",
    [
        "Summer_2024",
        "my_s3cret_pw1",
        "john.Doe1987",
        "Xk9(mP2vLq8w",
        "aB3,kL9xQ2mZ",
        "BlueHeron!",
        "Xk29/ab8Qz.pq",
    ],
)
def test_a_password_in_a_setting_is_masked_though_it_looks_like_code(keys, form, secret):
    assert_only_it_goes(keys, form, secret)


@pytest.mark.parametrize("form", ["[db]\r\npassword = …\r\n", "db.password=…"])
def test_a_capitalised_password_in_an_ini_file_is_no_variable(keys, form):
    assert_only_it_goes(keys, form, "Summer_2024")


@pytest.mark.parametrize(
    "form",
    [
        '<add key="ApiKey" value="…"/>',
        '<property name="password" value="…"/>',
        '{"name":"API_TOKEN","value":"…"}',
        '{\n  "name": "API_TOKEN",\n  "value": "…"\n}',
        'apiKey:\n  "…",',
        '#define WIFI_PASSWORD "…"',
        "aws configure set aws_secret_access_key …",
        "CREATE USER a WITH PASSWORD '…';",
        "psk=…",
        "role: arn:aws:iam::123456789012:role/app\ndb_password: …",
        "DB_PASSWORD_PROJECT=…",
        '<string name="api_key">…</string>',
        "<key>API_KEY</key>\n<string>…</string>",
        'const key = process.env.API_KEY || "…";',
        'const API_KEY: &str = "…";',
        'API_KEYS = [\n    "…"\n]',
        'variable "db_password" {\n  default = "…"\n}',
        "API_KEY ?= …",
        "github_pat = '…'",
        'const token = process.env.TOKEN || "…";',
        "requirepass …",
        "Authorization: Bot …",
    ],
)
def test_a_value_is_masked_where_it_stands_apart_from_its_name(keys, form):
    assert_only_it_goes(keys, form, drawn(Random(5)))


@pytest.mark.parametrize(
    "form",
    [
        "mysqldump -u root -p… shop",
        "sshpass -p '…' ssh a",
        "curl -s \\\n  -u 'admin:…' https://shop.test",
        "CREATE USER a IDENTIFIED BY '…';",
        "root:…@tcp(db:3306)/shop",
        "https://shop.test/a?key=…&page=2",
        "https://shop.test/a?v=2&sig=…",
        "postgres://app:…@db.test/shop",
        'Cookie: state={"a":0}; flag; sid=…',
        '"Set-Cookie": ["sid=…"]',
        "< Set-Cookie: sid=…; Path=/; HttpOnly",
        "curl -H 'cookie: lang=en; connect.sid=…' https://shop.test",
        '{"name": "Cookie", "value": "JSESSIONID=…; lang=en"}',
    ],
)
def test_a_secret_is_known_by_its_place_in_a_command_or_a_url(keys, form):
    assert_only_it_goes(keys, form, f"a{drawn(Random(6), length=12)}/{drawn(Random(7), length=12)}")


@pytest.mark.parametrize("form", ["TOKEN_ghp_…", "a \x1b[01;31m\x1b[Kghp_\x1b[m\x1b[K…\x1b[m b"])
def test_a_prefix_is_known_after_a_name_and_between_colours(keys, form):
    assert_only_it_goes(keys, form, drawn(Random(8)))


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


@pytest.mark.parametrize(
    "unit",
    [
        "key",
        "token=",
        "password=x1",
        "://a:",
        "eyJ",
        "a",
        "sk-",
        "mysql ",
        "a\0",
        "Cookie:a=",
        'key"aB3dE6gH9jK2mN5pQ8sT1v"',
    ],
)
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
