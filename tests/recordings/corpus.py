"""Made-up secrets as they turn up, and text that only looks like one. Model-labelled.

Tokens are put together here, so that no scanner takes this file for a leak.
"""

import random
import string

_random = random.Random(13)


def made_up(length, letters=string.ascii_letters + string.digits):
    return "".join(_random.choices(letters, k=length))


def _key(kind, between="\n"):
    body = [made_up(64) for _ in range(4)] + [made_up(10) + "=="]
    return between.join([f"-----BEGIN {kind} KEY-----", *body, f"-----END {kind} KEY-----"]), body


def _in(text, secret):
    return text.replace("<>", secret), [secret]


_HEX, _UPPER = "0123456789abcdef", string.ascii_uppercase + string.digits
_cut_key = _key("OPENSSH PRIVATE")

#: Text, and the pieces of it that must go, with no variable to give them away.
BY_SHAPE = {
    "OpenAI": _in('OpenAI(api_key="<>")', "sk-" + made_up(48)),
    "OpenAI project": _in("key: <>.", "sk-proj-" + made_up(40) + "_-" + made_up(40)),
    "Anthropic": _in("x-api-key: <>", "sk-ant-api03-" + made_up(90)),
    "GitHub": _in("https://<>@github.com/a/b.git", "ghp_" + made_up(36)),
    "GitHub fine-grained": _in("`<>`", "github_pat_" + made_up(22) + "_" + made_up(59)),
    "after an escaped line break": _in(r"'a\n<>\n'", "gho_" + made_up(36)),
    "GitLab": _in("PRIVATE-TOKEN: <>", "glpat-" + made_up(20)),
    "Slack": _in("token=<>&x=1", "xoxb-" + "1234567890-9876543210-" + made_up(24)),
    "AWS": _in("aws_access_key_id = <>", "AKIA" + made_up(16, _UPPER)),
    "Google": _in("?key=<>", "AIza" + made_up(35)),
    "Stripe": _in("<>", "sk_live_" + made_up(24)),
    "Hugging Face": _in("login(token='<>')", "hf_" + made_up(34)),
    "npm": _in("//r.example/:_authToken=<>", "npm_" + made_up(36)),
    "PyPI": _in("password = <>", "pypi-AgEIcHlwaS5vcmc" + made_up(60)),
    "Databricks": _in("<>", "dapi" + made_up(32, _HEX)),
    "JWT": _in("cookie <>;", f"eyJ{made_up(30)}.eyJ{made_up(60)}.{made_up(43)}"),
    "bearer": _in("curl -H 'Authorization: Bearer <>'", "7" + made_up(39)),
    "RSA key": _key("RSA PRIVATE"),
    "key in JSON": _key("PRIVATE", r"\n"),
    "key in a diff": _key("EC PRIVATE", "\n+"),
    "key with line numbers": _key("PRIVATE", "\n    12→"),
    "key cut short": (_cut_key[0][:-60], _cut_key[1][:3]),
    "Postgres": _in("postgresql+psycopg://app:<>@db.internal:5432/sales", "Tr0ub4dor"),
    "a short password": _in("mysql://root:<>@db/x", "abc"),
    "an @ in a password": _in("mongodb+srv://u:<>@cluster0.example.net", "p@ss!9x"),
    "an @ in the user": _in("postgres://me@server:<>@db/x", "Xy77zzq"),
    "a / in a password": _in("postgres://me:<>@db/x", "Xy7/7zzq"),
    "an escaped password": _in("postgres://app:<>@db", "%40k9Lm22"),
    "a token as the user": _in("https://<>@git.example/a.git", "7" + made_up(39, _HEX)),
    "password first": _in("Password=<>;Server=s", "Xy77zzq"),
    "in braces": _in("Uid=a;Pwd=<>;", "{Xy!77zzq}"),
    "Go": _in("app:<>@tcp(db:3306)/x", "Xy77zzq"),
    "Oracle": _in("jdbc:oracle:thin:scott/<>@db:1521:x", "Xy77zzq"),
    "no user": _in("redis://:<>@cache:6379/0", "s3cr3tpw"),
    "ODBC": _in("Server=a;Uid=b;Pwd=<>;Encrypt=yes", "Xy!77zz"),
    "ADO.NET": _in("User Id=sa; Password=<>; Database=d", "Xy!77zz"),
    "JDBC": _in("jdbc:mysql://h/db?user=a&password=<>", "Xy77zzq"),
    "libpq": _in("host=db user=app password=<> dbname=x", "Xy77zzq"),
    "Azure storage": _in("AccountName=a;AccountKey=<>;Suffix=x", made_up(86) + "=="),
    "Slack webhook": _in("POST https://hooks.slack.com/services/<>.", "T01/B02/" + made_up(24)),
    "Discord webhook": _in("(https://discord.com/api/webhooks/<>)", "1234/" + made_up(68)),
    "signed URL": _in("https://a.blob.example/c?sv=1&sig=<>&sp=r", made_up(44)),
    "Teams webhook": _in("https://a.webhook.office.com/webhookb2/<>", made_up(60)),
}

#: A variable, whose value must go wherever it is.
SECRET_VARIABLES = {
    "OPENAI_API_KEY": "sk-first-secret",
    "DB_PASSWORD": "correct-horse-battery",
    "PGPASSWORD": "hunter2",
    "SMTP_PASS": "two words 9",
    "MYSQL_PWD": 'quo"te\\slash',
    "AWS_SECRET_ACCESS_KEY": "/" + made_up(39),
    "STRIPE_KEY": made_up(32),
    "COSMOS_PRIMARY_KEY": made_up(60) + "==",
    "SESSION_SECRET": "xkqjvhzwpl",
    "github_token": made_up(40, _HEX),
    "ADMIN_PASSWORD": "$ecr3t-Pa55word",
    "DB_PW": "(9{a}%zz<q",
    "BILLING_KEY": "open-sesame-now",
    "PGPASS": made_up(20),
    "ALERT_WEBHOOK": f"https://chat.example/hooks/{made_up(26)}",
}

#: A variable, whose value must stay wherever it is.
SETTINGS = {
    "SORT_KEY": "order_date",
    "PARTITION_KEY": "customer_id",
    "PRIMARY_KEY": "region,year2024",
    "CACHE_KEY": "v2-" + made_up(20, _HEX),
    "S3_KEY": "raw/2024/q1-sales.parquet",
    "PROJECT_KEY": "ANALYTICS",
    "KEYBOARD_LAYOUT": "us-intl-2",
    "MAX_TOKENS": "100000000",
    "EOS_TOKEN": "<|endoftext|>",
    "TOKENIZERS_PARALLELISM": "false",
    "TOKEN_COLUMN": "word_piece",
    "TOKEN_URL": "https://login.example.com/oauth/token",
    "GOOGLE_APPLICATION_CREDENTIALS": "/etc/keys/service.json",
    "SECRET_NAME": "prod/db-login",
    "ORDER_KEY": "order-date",
    "JOIN_KEY": "customerAccountId",
    "GROUP_KEY": '["region","year"]',
    "TOKEN_ENCODING": "cl100k_base",
    "AWS_CREDENTIALS": "keys/service.json",
    "DB_DSN": "postgresql://app@staging/sales",
    "USE_AUTH": "true",
    "OLDPWD": "/srv/projects",
}

#: Each must come through as it is.
HARMLESS = [
    "Use sk-learn-style-pipelines-for-everything, or the task-0123456789abcdefghijklmno queue.",
    "commit 3f786850e387550fdab836ed7e6dc881de23001b, id 123e4567-e89b-12d3-a456-426614174000",
    'api_key = os.environ["OPENAI_API_KEY"]; token = tokenizer.encode(text)',
    "connect(host=host, password=password); f(user=u, password=args.password)",
    r'docker://alpine:3.19@sha256:ab12, a = b; password=args.password, r"https?://[^:]+:[^@]+@h"',
    "x = 1; password=getpass.getpass()",
    "postgresql://user:password@localhost/db and mysql://USER:<password>@host",
    'f"postgresql://{user}:{password}@{host}/db" or redis://:${REDIS_PASSWORD}@cache',
    "postgres://app:***@db, postgres://%s:%s@%s, https://u:your_token@example.com",
    "http://localhost:8888/lab?user=a@b.org, http://host:80?email=a@b.org, git@github.com:a/b.git",
    "ssh://git@github.com:22/a/b, https://cdn.example:443/pkg@1.2.3/a.js",
    'headers = {"Authorization": f"Bearer {token}"}  # Bearer authentication_is_required_here',
    "Basic usage2024_of_the_library_is_simple",
    'pem.replace("-----BEGIN PRIVATE KEY-----", "").replace("-----END PRIVATE KEY-----", "")',
    "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----",
    _key("PUBLIC")[0],
    "from huggingface_hub import hf_hub_download; npm_config_registry; ASIA_PACIFIC_REGION_SALES",
    "See https://hooks.slack.com/services/ or https://api.slack.com/messaging/webhooks",
    "data:image/png;base64," + made_up(400),
    "df.sort_values(key=str.lower); Key=report.csv; cwd=/srv",
]
