"""What stands around a value tells a password from a variable, and a key from an id."""

import uuid
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outgrow.keys.forms import MASK, masked, masked_field
from tests.support.fake_secrets import COMMANDS, HEX, SETTINGS, drawn

DRAWN = drawn(Random(0), length=32)
UUID = str(uuid.UUID(bytes=Random(0).randbytes(16)))
SIGNED = f"eyJ{DRAWN}.eyJ{DRAWN}.{DRAWN}"


def assert_only_it_goes(form, secret):
    assert masked(form.format(secret)) == form.format(MASK)


@pytest.mark.parametrize("form", SETTINGS + COMMANDS)
def test_a_password_of_plain_words_is_known_in_a_setting_or_a_command(form):
    for secret in ("hunter_two", "correcthorse", "hunter2", "blue-heron", "Tr0ub4dor", "admin123"):
        assert_only_it_goes(form, secret)


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ('ADMIN_PASSWORD="{}"', "correct horse battery staple"),
        ("[db]\npassword = {}\n", "correct horse battery staple"),
        ("[db]\npassword = {}\n", "super_secret"),
        ("user: anna\npassword: {}", "Sunshine"),
        ("password: {}", "correct.horse.battery"),
        ("password: {}", "pässwörtchen"),
        ("WIFI_PASSWORD={}", "19840412"),
        ("curl -u {}: https://shop.test", DRAWN),
        ('curl -u "{}:" https://shop.test', DRAWN),
        ("Server=db;Password={};", "Password1"),
        ("setup() {{\n  export DB_PASSWORD={}\n}}", "my_pass_2024"),
        ('password is set to "{}"', DRAWN),
        ("cursor:\n  api_key: {}", DRAWN),
    ],
)
def test_other_shapes_of_password(form, secret):
    assert_only_it_goes(form, secret)


@pytest.mark.parametrize(
    "form",
    [
        "mysql.exe -u root -p{0}",
        "mysql5.7 -p{0}",
        "$(which mysql) -p{0}",
        r'{{"script": "cd shop\nmysql -p{0}"}}',
        r'{{"script": "curl -u \"ana:{0}\" shop.test"}}',
        "curl -u ana:'{0}' shop.test",
        "curl -u ana%40shop.test:{0} shop.test",
        'curl -u "$USER":{0} shop.test',
        'create user ana identified by "{0}";',
        "mysqldump -p{0} shop|mysql -p{0} copy",
        '["curl -u ana:{0} a.test", "curl -u bo:{0} b.test"]',
        "sshpass -p {0} ssh gate sshpass -p {0} ssh shop",
    ],
)
def test_a_command_is_known_however_it_is_quoted_or_joined_to_others(form):
    assert_only_it_goes(form, "Tr0ub4dor3x")


@pytest.mark.parametrize(
    "text",
    [
        "password = args.password",
        "password=password",
        "password = password2",
        "password = stored_password",
        "password = creds.second",
        "password = await entered later",
        "token = next_token",
        "    password = entered",
        "self.password = entered",
        "entered = input()\npassword = entered",
        "Client(\n    password=entered\n)",
        "const options = {\n  password: entered\n}",
        "class Login:\n    password: Sensitive",
        "def login(password: 'Sensitive'):",
        "views.py:41:password = entered",
        "password := entered",
        "UPDATE users SET password = crypted WHERE id = 1;",
        'kind = secret ? "password" : "textual"',
        'if kind == "password": label = "Kennwort"',
        "['DB_PASSWORD', 'verbose']",
        'RESET_PASSWORD = "reset_password"',
        '{"password": "required|min:8"}',
        '{"password": "must contain digits"}',
        "user: Benutzer\npassword: Kennwort",
        "update_password: on_create",
        "second_pass = finished",
        "secret: shop-certificates",
        "failed to get secret: forbidden",
        '{"errors": {"password": "too_short"}}',
        "season_pass: family",
    ],
)
def test_code_and_labels_stay_whole(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "mysql -u root -p shop_production",
        'mysql -p"$DbPass" shop',
        "mysql -p#{conf[:pw]} shop",
        'os.system("sshpass -p " + entered + " ssh a")',
        '["sshpass", "-p", entered, "ssh"]',
        "sshpass -f login.txt ssh -p 220022 a",
        "psql --password shop_production",
        "docker run --name mongo -p 27017:27017 mongo",
        "docker run --name mongo -p 27017:27017/tcp mongo",
        "docker run --name mongo -p 27017-27019:27017-27019 mongo",
        "encode --two-pass holiday.mkv",
        "results pass:120345 fail:0",
        "docker exec mongo mkdir -p backups",
        "docker compose -p storefront up",
        "find /var/lib/mysql -printf a",
        "unzip -p archive.zip",
        "zip a.zip b && cp -P linked c",
        "ssh-keygen -N '' -f 'deploy'",
        "openssl rsa -passin env:KEY_PW1",
        "ansible-playbook --ask-become-pass site.yml",
        "  --password PASSWORD   the password",
        "option --password requires an argument",
        '@click.option("--password", "entered", prompt=True)',
    ],
)
def test_commands_with_no_password_stay_whole(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    "form",
    [
        'stripe_key = "{}"',
        "const mapsKey = '{}';",
        'fernet_key = b"{}"',
        'key = "{}"',
        "mailgun_key: {}",
        "google.maps.key={}",
        "API key: {}",
        '{{"mapsKey": "{}"}}',
        "https://shop.test/?q=Oslo&appid={}",
        # Their first words are those of cursors and ids too.
        "NEXT_AUTH_SECRET={}",
        "CACHE_PASSWORD={}",
        "ORDER_TOKEN={}",
        "page_access_token: {}",
        "project_token: {}",
    ],
)
def test_a_random_value_under_a_keys_name_is_masked(form):
    assert_only_it_goes(form, drawn(Random(1), HEX, 32))


@pytest.mark.parametrize(
    "text",
    [
        'sort_key = "name"',
        'cache_key = "user:1"',
        'label_key = "orders_v2_table_h1_2024"',
        f'upload_key = "exports/{DRAWN}"',
        "rsa_key = RSA2048PrivateKeyV2",
        f"duplicate key: {DRAWN}",
        f'<li data-key="{DRAWN}">',
        f'{{"id": 7, "shipment_key": "{DRAWN}"}}',
        f'{{"user_key": "{UUID}"}}',
        f'{{"next_token": "{SIGNED}", "cursor": "{SIGNED}"}}',
        f'{{"paging": {{"token": "{DRAWN}"}}}}',
        f'{{"authorization": "ch_{DRAWN}"}}',
        f"https://shop.test/?$skiptoken={DRAWN}&key=wc_order_{DRAWN}",
        f"aws s3api list-objects --starting-token {DRAWN}",
        f'password reset for user "{UUID}"',
        f"gpg --recv-key {drawn(Random(1), HEX, 40).upper()}",
        "sk-2024-A1B2-C3D4-E5F6-G7H8",
    ],
)
def test_ids_and_cursors_stay_whole(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    "name",
    [
        *("token_id", "token_uuid", "next_token", "prev_token", "next_batch_token", "nextpagetoken"),
        *("ChangeToken", "cart_token", "order_key", "PartitionKey", "LastEvaluatedKey"),
    ],
)
def test_a_field_that_is_passed_on_stays_whole(name):
    assert masked(text := f'{{"{name}": "{DRAWN}"}}') == text
    assert masked_field(name, DRAWN) == DRAWN


@given(st.lists(st.sampled_from([*SETTINGS, *COMMANDS, "", "x = f(y)", "[db]", "'", '"', "\\"]), max_size=8))
def test_among_any_lines_nothing_but_the_password_goes(forms):
    text = "\n".join(forms).format(*["marmalade"] * 8)
    assert masked(text).replace(MASK, "marmalade").split() == text.split()
