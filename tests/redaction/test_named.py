"""A secret with no form of its own is known by its name, wherever and however that is written."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_forensics import Forensics
from tests.redaction.support import assert_masks, filled, marked, masked

PASSWORD = "Vq7" + "mKz2pLw9"

SETTINGS = [
    "password: §", "password: [§]", "passwords: [§]", "Password = §", "DB_PASSWORD=§\nDB_HOST=db",
    "+API_SECRET=§", "-  password: §", "export PGPASSWORD='§'", "a=1&password=§&b=2",
    "Server=db;User Id=sa;Pwd=§;Encrypt=yes", "Driver={x};PWD={§};", "host=db password=§ port=5432",
    '{"password": "§', '{"user": "a", "api_key":"§', "{'password': '§", "password: § # rotate it",
    "spring.datasource.password=§", "-Dmail.smtp.pass=§ -jar a.jar", "//registry.example/:_authToken=§",
    "machine a.example login bob password §", "machine a.example\n  login bob\n  password §\n",
    "db.example:5432:shop:app:§", "requirepass §", "${DB_PASSWORD:-§}", "app:§@tcp(db:3306)/shop",
    "jdbc:oracle:thin:scott/§@db:1521", "psk=\"§\"", "Password:\n§", "Password:\r\n\r\n  §\r\nNext",
    "Your new password is:\n```\n§\n```", "Password\n§\n", "passwords:\n  - §\n  - §\nport: 1",
    "password:\n  value: §", "db:\n  password: >-\n    §\n  port: 1", "password = <<EOT\n§\nEOT",
    "Password for bob: §", "Password (temporary): §", "**Password:** `§`", "- **API key**: §",
    "password: **§**", "(password: §)", "The password for the staging database is §.",
    "Sign in with password § today", "I changed the password to “§”", "username admin secret 0 §",
    "kind: Secret\nmetadata:\n  name: db\ndata:\n  url: §\n---\nkind: ConfigMap\ndata:\n  url: x",
    "SMTP_PASSWORD_PROD_EU=§", "Password › §", "API Key\n\n§\n\nCopy", '- textbox "Password" [ref=e2]: §',
    "UPDATE u SET password = crypt('§', salt)", "COPY u (id, password) FROM stdin;\n1\t§\n\\.",
    "Secret Access Key: §", "Use `§` as the password.", "### Password\n§", "Password:\n§ (for today)",
    "user,pwd,\na,§,", "Votre mot de passe temporaire est §.", "define( 'NONCE_SALT' ,   '§' );",
    "Sure, here it is\nuser,pwd,note\nann,§,\"two\nlines\"\n\nbob,§,", "||User||Password||\n|ann|§|",
    "AWS Secret Access Key [None]: §",
]  # fmt: skip
LANGUAGES = [
    "密码：§", "密码：§，请登录", "我的密码是§谢谢", "数据库密码 §", "パスワード：§", "パスワードは「§」です",
    "비밀번호: §", "비밀번호는 §입니다", "Пароль: §", "Passwort: §", "Das Kennwort lautet §.",
    "Mot de passe\xa0: §", "Contraseña: §", "CONTRASEÑA: §", "mi contraseña es §", "Senha = §", "Hasło: §",
    "Şifre: §", "Mật khẩu: §", "كلمة المرور: §", "password＝§", "ｐａｓｓｗｏｒｄ：§", "API密钥：§",
    "令牌：§", {"密码": "§"}, {"contraseña": "§"},
]  # fmt: skip
COLOURED = [
    '\x1b[34;1m"password"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m"§"\x1b[0m',
    '\x1b[94m"\x1b[39m\x1b[94mtoken\x1b[39m":\x1b[37m \x1b[39m"\x1b[33m§\x1b[0m"',
    "DB_\x1b[01;31m\x1b[KPASS\x1b[m\x1b[KWORD=§", r"\033[1mpassword\033[0m: §", "pass\u200bword: §",
]  # fmt: skip
COMMANDS = [
    "docker login -u bob -p § ghcr.io", "docker login \\\n  -p '§'", "helm registry login r.example -p=§",
    "echo § | docker login --password-stdin", "echo '§' | sudo -S ls", "echo 'bob:§' | chpasswd",
    "mysqldump -u root -p§ shop", "sshpass -p § ssh -p 22 host", "redis-cli -h db -a § ping",
    "mongosh -u a -p §", "sqlcmd -U sa -P §", "ldapsearch -x -w §", "unzip -P § a.zip",
    "openssl rsa -passin pass:§ -in k", "keytool -storepass §", "curl -su 'bob:§' https://a.example",
    "smbclient -U bob%§ //a/b", "htpasswd -bc .htpasswd bob §", "rabbitmqctl add_user bob §",
    "tool --db-password § --verbose", "aws configure set aws_secret_access_key §",
    "gh secret set DEPLOY --body §", "sqlplus scott/§@db", 'ConvertTo-SecureString "§" -AsPlainText',
    "kubectl create secret generic a --from-literal=password=§", "ENV DB_PASSWORD §\nRUN make",
    "ARG NPM_TOKEN=§", "setx API_KEY §", '["docker", "login", "-p", "§"]',
    ["docker", "login", "-p", "§", "ghcr.io"], ["mysql", "-p§"], ["bash", "-lc", "redis-cli -a § ping"],
]  # fmt: skip
CODE = [
    "define('DB_PASSWORD', '§');", 'props.setProperty("password", "§");', 'os.getenv("API_KEY", "§")',
    'const PASSWORD: &str = "§";', 'var password string = "§"', 'char password[] = "§";',
    '#define WIFI_PASS "§"', 'password <- "§"', 'process.env.JWT_SECRET || "§"', 'api_key=SecretStr("§")',
    'ds.setPassword("§");', 'HTTPBasicAuth("bob", "§")', 'smtp.login(user, "§")',
    'DriverManager.getConnection(url, "sa", "§")', "page.getByLabel('Password').fill('§')",
    'page.fill("#password", "§")', 'password = """§"""', "ALTER ROLE app WITH ENCRYPTED PASSWORD '§';",
    "CREATE USER a IDENTIFIED WITH sha256_password BY '§'",
    "INSERT INTO users (id, password, at) VALUES (1, '§', now()), (2, '§', now());",
    'variable "db_password" {\n  type = string\n  default = "§"\n}',
    "<wsse:Password Type=\"a\">§</wsse:Password>", "<password><![CDATA[§]]></password>",
    "<key>Password</key>\n<string>§</string>", '<input type="password" class="a" value="§">',
    "<b>Password:</b> §", '{"value": "§", "name": "DB_PASSWORD"}', "ParameterKey=DBPassword,ParameterValue=§",
    "&quot;password&quot;:&quot;§&quot;",
]  # fmt: skip
TABLES = [
    "| user | password | role |\n|---|:-:|---|\n| ann | § | admin |\n| bob | `§` | guest |\n\n| a | b |",
    "user | Password\n--- | ---\nann | §", "| Setting | Value |\n|---|---|\n| Host | db |\n| Password | § |",
    "id,password,role\n1,§,admin\n2,,guest\n3,\"§\",guest", "password,user\r\n§,ann\r\n",
    "a;Passwort;b\n1;§;2", '"user","api_key"\n"ann","§"', "user\tpassword\nann\t§\nbob\t§",
    "user, password\nann, §", "id,password,role\n1,§,admin\n2,§", "Here they are: user,password\nann,§",
    "用户名,密码\n张三,§", " id | passwd\n----+--------\n  1 | §\n  2 | §\n(2 rows)",
    "+----+----------+\n| id | password |\n+----+----------+\n|  1 | § |\n+----+----------+",
    "┏━━━━┳━━━━━━━┓\n┃ id ┃ token ┃\n┡━━━━╇━━━━━━━┩\n│ 1  │ § │\n├────┼───────┤\n│ 2  │ § │\n└────┴───────┘",
    "NAME   PASSWORD      AGE\nann    §   3d", "  user     password\n0  ann  §\n1  bob  §",
    "Key         Value\n---         -----\npassword    §\nuser        ann",
    "     1→user,password\n     2→ann,§", "     1\tpassword,user\n     2\t§,ann", "+user,password\n+ann,§",
    "<table><tr><th>User</th><th>Password</th></tr>\n<tr><td>ann</td><td><code>§</code></td></tr></table>",
    "<tr><td>Host</td><td>db</td></tr><tr><td>Password</td><td>§</td></tr>",
    '{"columns": ["id", "password"], "rows": [[1, "§"], [2, "§"]]}', "[('user', 'password'), ('ann', '§')]",
    [["user", "password"], ["ann", "§"], ["bob", "§"]], {"columns": ["id", "password"], "data": [[1, "§"]]},
    {"fields": [{"name": "token"}, {"name": "id"}], "rows": [["§", 1]]}, ["user,password", "ann,§"],
    [["password", "user"], ["§", "ann"]], [["X-Api-Key", "§"], ["Accept", "text"]],
    {"element": "Password textbox", "ref": "e5", "text": "§"}, {"kind": "Secret", "data": {"url": "§"}},
    {"Name": "/prod/db", "Type": "SecureString", "Value": "§"},
]  # fmt: skip
CASES = [*SETTINGS, *LANGUAGES, *COLOURED, *COMMANDS, *CODE, *TABLES]


@pytest.mark.parametrize("case", CASES, ids=ascii)
def test_the_secret_is_masked_and_nothing_else(case):
    assert_masks(case, PASSWORD)


@pytest.mark.parametrize(
    "case", [case for case in CASES if isinstance(case, str) and case[-2:] not in ('"§', "'§")], ids=ascii
)
def test_the_same_inside_json_text_which_still_parses(case):
    stored = masked(json.dumps({"out": case.replace("§", PASSWORD), "code": 0}))
    assert marked(json.loads(stored)) == {"out": case, "code": 0}, stored


@pytest.mark.parametrize(
    "password", ["a)b,c&d9Z", "x7;Q(w", "9$k}Lm]2", "p@ss'w0rd!", "Tr0ub4dor&3", "#1<b>Zq", "пароль12Я"]
)
@pytest.mark.parametrize(
    "case",
    ["password: §", "DB_PASSWORD=§\nA=1", "my password is § ok", "login --password § -v", "密码：§。",
     "Password:\n§",
     "| user | password |\n|-|-|\n| ann | § |", "user,password,role\nann,§,admin", 'password="§"'],
)  # fmt: skip
def test_punctuation_is_part_of_a_password(case, password):
    assert_masks(case, password)


@pytest.mark.parametrize(
    "case",
    ["password: §", "PASSWORD=§", "password = §", "user,password\nann,§", "Password:\n§", "ENV DB_PASSWORD §",
     "docker login -p §", "| Password | § |",
     "key,value\nhost,db\ndb_password,§", "Name, Email, Password\nAnn, a, §",
     "Use password: § to sign in", "a=1;Pwd=§;", "--token §", "密码：§", "password: [§]",
     "define('DB_PASSWORD', '§')"],
)  # fmt: skip
@pytest.mark.parametrize("password", ["swordfish", "48213377"])
def test_a_plain_word_or_number_is_a_password_where_nothing_else_could_stand(case, password):
    assert_masks(case, password)


@pytest.mark.parametrize(
    ("case", "secret"),
    [
        ("passphrase: §\nuser: ann", "correct horse battery staple"),
        ('password: "§"\nuser: "a"', "two\n  lines"), ("Password: §", "Blue Heron 42!"),
        ("secret: |\n  §\nnext: 1", "first1\n  second2"), ('{"password": "§"}', r"a\"b\\"),
        ("PASSWORD 'it''s'".replace("it''s", "§"), "it''s4me"), ("password=§", "Vq7\x1b[1mmKz\x1b[0m2pLw9"),
        ("Your PIN is §.", "4821"), ("name,ssn\nann,§", "078051120"), ('{"phone": "§"}', "030 1234567"),
        ("password: §\nThen I ran login(§).", PASSWORD),
    ],
    ids=ascii,
)  # fmt: skip
def test_a_value_is_masked_to_its_end(case, secret):
    assert_masks(case, secret)


def test_a_password_has_one_placeholder_wherever_it_stands():
    placeholder = masked({"password": PASSWORD})["password"]
    for case in ("password: §.", "a,password\n1,§", "docker login -p §", '\x1b[1m"pwd"\x1b[0m: "§"'):
        assert masked(case.replace("§", PASSWORD)) == case.replace("§", placeholder)


@pytest.mark.parametrize(
    "value",
    [
        "password = get_password()", "token: str", 'typeof secret === "string"', "a = Api(api_key=None).url",
        "apiKey = load({", "reset your password", "password: Optional[str] = None,",
        'pw = input("Password: ") + "x"', "if not password:\n    return\n", "self.password = password",
        "def f(user, password, host,\n      port, name, timeout):",
        "    password: The password to log in with.", "password: ${DB_PASSWORD}", "api_key: <your-api-key>",
        "password: ********", "Password:\nSorry, try again.", "private_key: /etc/ssl/server.key",
        "cat: /etc/passwd: Permission denied", "--- PASS: TestLogin2 (0.01s)",
        "tests/test_a.py::test_password PASSED", "docker run -p 8080:80 app", "mysql -u root -p shop",
        "mkdir -p a/b", "usage: app [--password PASSWORD]", "next_page_token=CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA",
        '{"nextPageToken": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"}', "| password | string | The user's password |",
        "| model | tokens |\n|-|-|\n| gpt-4o | 1200 |", "secrets:\n  - db_password\n", "密码：至少八位",
        "Password::new(x)", "arn:aws:secretsmanager:eu-west-1:1:secret:prod/db-Ab12Cd",
        "INSERT INTO u (a, password) VALUES (?, ?)", "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "The password was changed yesterday.", {"password": ["This field is required."]},
        {"columns": ["id", "password"], "rows": []}, {"name": "DB_HOST", "value": "db"},
        ["username", "password", "email"], {"api_key": "${API_KEY}"},
    ],
    ids=ascii,
)  # fmt: skip
def test_code_prose_and_stand_ins_are_kept(value):
    assert masked(value) == value


@given(
    st.lists(st.sampled_from([case for case in CASES if isinstance(case, str)]), max_size=4),
    st.integers(0, 400),
)
def test_any_mix_cut_off_anywhere_is_stored_and_masking_it_again_changes_nothing(cases, length):
    stored = masked("\n\n".join(cases).replace("§", PASSWORD)[:length])
    assert masked(stored) == stored


def test_a_finalizer_is_redacted_while_the_interpreter_exits(db):
    script = f"""
import sys, agent_forensics
class Agent:
    f = agent_forensics.Forensics(db_path=sys.argv[1])
    def __del__(self): self.f.finish({[filled(case, PASSWORD) for case in CASES]!a})
agent = Agent()
"""
    subprocess.run([sys.executable, "-c", script, db], check=True)
    with Forensics(db_path=db) as f:
        assert marked(f.events()[0].output_data["response"]) == filled(CASES, "§")


def test_a_search_for_the_real_password_finds_where_it_stood(db, cli):
    with Forensics("s", db_path=db) as f:
        f.tool_call("read_table", output=f"user,password\nann,{PASSWORD}")
        f.tool_call("read_other", output=f"user,password\nann,{PASSWORD}x")
    found = cli("search", "--db", db, PASSWORD).output
    assert "read_table" in found
    assert "read_other" not in found
