"""Strings with the forms of credentials, drawn when they are needed so that none is committed."""

import base64
import string
import textwrap
import uuid

ALNUM = string.ascii_letters + string.digits
URL_SAFE = ALNUM + "-_"
HEX = "0123456789abcdef"

# Prefix, alphabet and length.
TOKENS = [
    *((prefix, ALNUM, 36) for prefix in ("ghp_", "gho_", "ghs_", "npm_")),
    ("github_pat_", ALNUM + "_", 82),
    ("glpat-", URL_SAFE, 20),
    ("sk-", ALNUM, 48),
    ("sk-", HEX, 32),
    ("sk-proj-", URL_SAFE, 120),
    ("sk-ant-api03-", URL_SAFE, 95),
    ("sk_live_", ALNUM, 24),
    ("AIza", URL_SAFE, 35),
    ("AKIA", string.ascii_uppercase + "234567", 16),
    ("xoxb-2481357902-", ALNUM, 24),
    ("hf_", string.ascii_letters, 34),
    ("ya29.", URL_SAFE, 100),
    ("pypi-AgE", URL_SAFE, 150),
    ("dop_v1_", HEX, 64),
    ("5102938471:AA", URL_SAFE, 33),
    ("https://hooks.slack.com/services/T01/B02/", ALNUM, 24),
]
AROUND = [
    "{}",
    "see {}.",
    '{{"a": "x\\n{}"}}',
    "curl -H 'X: {}'",
    "${{A:-{}}}",
    "a%3D{}",
    "\x1b[31m{}",
    "é {} é",
]
ASSIGNMENTS = [
    "export SHOP_API_KEY={}",
    "MAILER_KEY={}",
    "aws_secret_access_key = {}",
    '{{"accessToken": "{}"}}',
    '"{{\\"client_secret\\": \\"{}\\"}}"',
    "  auth_token: {}",
    "api_key: str = '{}'",
    "os.environ['SHOP_TOKEN'] = '{}'",
    "Authorization: Bearer {}",
    "https://shop.test/a?api_key={}&page=2",
    "deploy --token {} --now",
    "//registry.test/:_authToken={}",
]
PASSWORDS = [
    "DB_PASSWORD={}",
    "PGPASSWORD={} psql",
    "password: {}",
    'connect(password="{}")',
    "<password>{}</password>",
    "define('DB_PASSWORD', '{}');",
    "Server=db;Pwd={};",
    "- name: DB_PASS\n  value: {}",
    "postgres://app:{}@db.test/shop",
]
UNQUOTED = ["DB_PASSWORD={}", "PGPASSWORD={} psql", "  password: {}", "password = {}"]
# Where even a password of plain words is known.
SETTINGS = [
    "password = {}",
    "password: {}",
    "db_pass={}",
    "export DB_PW={}",
    "[mail]\n\tsmtpPass = {}",
    "spring.datasource.password={}",
    "app.ini:12:password = {}",
    "     5\tpassword = {}",
    "+password={}",
    "- name: DB_PASSWORD\n  value: {}",
    "ENV DB_PASSWORD {}",
    "host=db password={} dbname=shop",
    "Server=db;Password={};",
    "<password>{}</password>",
    '{{"password": "{}"}}',
    'connect(password="{}")',
    "define('DB_PASSWORD', '{}');",
]
COMMANDS = [
    "mysql -u root -p{} shop",
    'mysql -e "select 1; select 2" -p{}',
    'run(["mysql", "-p{}", "shop"])',
    "sshpass -p {} ssh -p 2222 a",
    "curl -su admin:{} https://shop.test",
    "http -a admin:{} shop.test",
    "deploy --password {}",
    "deploy --db-password={} --now",
    'run(["deploy", "--password", "{}"])',
    "docker login -u ci -p {} registry.test",
    "echo {} | docker login --password-stdin",
    "redis-cli -h cache -a {} ping",
    "mongosh -u app -p {} shop",
    "sqlcmd -U sa -P '{}'",
    "openssl rsa -passin pass:{} -in a.pem",
    "keytool -list -storepass {}",
    "ssh-keygen -N {} -f id",
    "zip -r -P {} a.zip docs",
    "7z a -p{} a.7z",
    "ldapsearch -x -w {} -b dc=a",
    "smbclient //nas/a -U ana%{}",
    "htpasswd -b users ana {}",
    "echo 'ana:{}' | chpasswd",
    "ALTER USER app WITH PASSWORD '{}';",
]


def drawn(random, alphabet=ALNUM, length=36):
    return "".join(random.choices(alphabet, k=length))


def key_block(random, kind="RSA PRIVATE KEY"):
    lines = textwrap.wrap(base64.b64encode(random.randbytes(random.randrange(120, 1200))).decode(), 64)
    return "\n".join([f"-----BEGIN {kind}-----", *lines, f"-----END {kind}-----"])


def samples(random):
    """One of each form: its group, a text, and the part of it that must not be seen."""
    for prefix, alphabet, length in TOKENS:
        secret = drawn(random, alphabet, length)
        yield "prefixed tokens", random.choice(AROUND).format(prefix + secret), secret
    head, claims, signature = (drawn(random, URL_SAFE, length) for length in (33, 60, 43))
    yield "prefixed tokens", f"eyJ{head}.eyJ{claims}.{signature}", signature
    for form in ASSIGNMENTS:
        alphabet = random.choice(
            [ALNUM, HEX, URL_SAFE, ALNUM + "+/", string.ascii_lowercase + string.digits, ""]
        )
        length = random.randrange(24, 65)
        secret = drawn(random, alphabet, length) if alphabet else str(uuid.UUID(bytes=random.randbytes(16)))
        yield "assigned tokens", form.format(secret), secret
    for form in PASSWORDS:
        chosen = random.choice(["Winter", "marmalade", "Blue-Heron"]) + drawn(random, string.digits, 4)
        secret = random.choice(
            [chosen, chosen + "!", drawn(random, ALNUM + "!@#%^*", 16), drawn(random, ALNUM, 12)]
        )
        yield "passwords", form.format(secret), secret
    for form in UNQUOTED:
        secret = drawn(random, ALNUM + string.punctuation, 20)
        yield "unquoted passwords with punctuation", form.format(secret), secret
    secret = drawn(random, string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)", 50)
    yield "frameworks' keys", f"SECRET_KEY = 'django-insecure-{secret}'", secret
    secret = drawn(random, ALNUM + "!@#$%^&*()-_ []{}<>~`+=,.;:/?|", 64)
    yield "frameworks' keys", f"define( 'AUTH_KEY', '{secret}' );", secret
    block = key_block(random)
    yield (
        "key blocks",
        random.choice([block, repr(block), block[:-60], block[60:]]),
        block.split("\n")[2][:20],
    )
    for group, forms in (("plain words in settings", SETTINGS), ("passwords in commands", COMMANDS)):
        words = random.sample(["heron", "marmalade", "winter", "copper", "lantern", "otter"], 2)
        secret = random.choice(["", "_", "-"]).join(words)
        secret = random.choice([secret, drawn(random, ALNUM, 16)]) if forms is COMMANDS else secret
        yield group, random.choice(forms).format(secret), secret
    secret = drawn(random, random.choice([ALNUM, HEX, URL_SAFE, ALNUM + "+/"]), random.randrange(24, 65))
    yield "keys named after a service", f'maps_key = "{secret}"', secret
