"""Names that say that their value is a secret or a personal detail, be they keys, labels or column heads."""

import re
from functools import lru_cache
from typing import NamedTuple

from agent_forensics.model.regex import regex


class Field(NamedTuple):
    """The placeholder for such a name's value, and the values that it applies to."""

    kind: str
    values: re.Pattern[str]
    sure: bool = True  # if not, the name often means something else in text, so the value must look the part


SECRET = Field("SECRET", regex(""))
CARD = Field("CARD", regex(""))
_MAYBE = Field(
    "SECRET", regex(r"(?![A-Z]{2,4}\Z|\d{1,3}\Z|(?i:yes|no|none|approved|declined|denied|pending)\Z)"), False
)
_MIXED = Field("SECRET", regex(r"(?=\S*\d)(?=\S*[A-Za-z])(?!\d{4}-)\S{8,}\Z"), False)
_KEY = Field("SECRET", regex(r"(?=\S*\d)(?=\S*[A-Za-z])\S*[A-Za-z0-9]{16}"), False)
_NUMBER = regex(r"(?:[ ().+x/\xa0\u2010-\u2013-]*\d){7,20}\Z")  # not "iPhone 15"

_PASSWORD_ABROAD = (
    "passwort|kennwort|mot.?de.?passe|contrase[ñn]a|senha|palavra.?passe|wachtwoord|has[łl]o|l[öo]senord"
    "|passord|adgangskode|salasana|jelsz[óo]|heslo|lozinka|şifre(?:si|m|niz)?|parol[aă]|kata.?sandi"
    "|mật.?khẩu|парол[ьяею]|κωδικός.?πρόσβασης|סיסמ[הא]|كلمة.?(?:المرور|السر)|رمز.?عبور|पासवर्ड|รหัสผ่าน"
    "|密码|密碼|口令|密钥|密鑰|秘钥|金鑰|私钥|パスワード|暗証番号|秘密鍵|シークレット|api.?キー"
    "|비밀.?번호|패스워드|암호|api.?키"
    "|cl[ée].?(?:d.)?api|cl[ée].?secr[èe]te|(?:clave|chave).?(?:de.?)?(?:api|secreta|acceso)|chiave.?api"
    "|api.?schl[üu]ssel|api.?ключ|ключ.?api|секретный.?ключ"
)
_TOKEN_ABROAD = "令牌|秘密|トークン|토큰|токен|clave|jeton|mdp"
_KEYS = "api|secret|access|private|signing|encryption|account|master|subscription|shared|license"
_TOKENS = "access|refresh|auth|api|bearer|session|bot|github|gh|slack|hf|npm|private"
_WORDPRESS = "(?:AUTH|LOGGED_IN|NONCE)_(?:KEY|SALT)"
_PHRASE = "(?:seed|recovery).?phrase|mnemonic"

# The parts of a name that may make it one of these, as RE2 finds them. The later, the more often they mean
# something else.
PASSWORD_WORD = rf"(?i:pass(?:word|wd|.?phrase|code)|{_PHRASE}|{_PASSWORD_ABROAD})"
SECRET_WORD = (
    rf"(?i:secret(?:.?(?:access.?)?key)?|(?:{_KEYS})[ _-]?key|(?:{_TOKENS})[_-]?token|authorization|cookie"
    r"|pwd|(?:\b|_)(?:pw|psw|psk)|masterauth|requirepass|storepass|[_.-]pass|--token)"
    rf"|{_WORDPRESS}"
)
VAGUE_WORD = (
    rf"(?:(?i:token|credential|{_TOKEN_ABROAD}|phone|cv[vc]|iban|pass|_key"
    r"|(?:\b|_)(?:pin|otp|ssn|tel|fax|mobile|auth))|[a-z]Key)"
)

# These are matched against a name's words, in lower case with a space before each.
_SECRETS = (
    rf"pass ?(?:word|wd|phrase|code)s?|secrets?|(?:{_KEYS}) ?keys?|(?:{_TOKENS}| id) ?token"
    rf"|{_PASSWORD_ABROAD}|\w ?pwd|\w pw| psw| psk|masterauth|client key data"
    r"|(?:db|user|smtp|sql|redis|mail|admin|root|ftp|ssh|proxy|require|store|key|login|wifi|auth| pg) ?pass"
)
_ENDING = r"base|value|string|confirm|confirmation|again|hash|plain|text|b|data|prod|dev|new|old|\d\d?"
_NOT_ONE = (
    r" (?:num|min|max) .*|.* old ?pwd"
    r"|.*(?:page|paging|pagination|next|continuation|sync|cursor|delta|skip|resume|scroll|start|starting|end"
    r"|forward|backward|prev|previous|idempotency|client request|change|cancel|cancellation|progress|eos|bos"
    r"|pad|unk|sep|cls|mask|special|stop|first|last|per|put|total) ?token"
    r"|.*(?:smart|head|micro|ear| i) ?phones?"
)
_NAMES = (
    (rf" (?:has|is|use|show|hide|needs?|requires?|allow|forgot|no) .*(?:{_SECRETS})", _MIXED),
    (rf".*(?:{_SECRETS})(?: (?:{_ENDING})){{0,3}}", SECRET),
    (r" (?:pwd|pw)|.*(?:cookies?|credentials?)", SECRET._replace(sure=False)),
    (r"(?:.*headers?)?(?: proxy| http)? ?authorization|(?: basic)? ?auth| pass", _MAYBE),
    (rf".*(?:token|{_TOKEN_ABROAD})", _MAYBE),
    (rf".*(?:{_SECRETS}|token)(?: \w+)? (?:admin|root|user|prod|staging|test|live|backup).*", _MIXED),
    (r".* cv[vc](?: 2)?", Field("SECRET", regex(r"\d{3,9}\Z"))),
    (r".* (?:pin|otp)", Field("SECRET", regex(r"\d{4,8}\Z"))),
    (rf".*(?:{_PHRASE})", Field("SECRET", regex(r"(?:[a-z]+ ){7}"))),
    (r".* iban", Field("IBAN", regex(r"[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]){11,30}\Z"))),
    (r".*(?: ssn|social ?security(?: ?number)?)", Field("SSN", _NUMBER)),
    (r".*(?:phone|mobile|fax)(?: ?(?:number|no))?s?| tel", Field("PHONE", _NUMBER)),
    (
        r".* (?:app|application|auth|client|consumer|session|service|role|admin|server|hmac|jwt|aes|ssh"
        r"|deploy|write|functions|storage|webhook|openai|ai|azure|stripe|maps) ?key",
        _KEY,
    ),
)  # fmt: skip
# In an environment variable the telling word may come anywhere, unless the last says that it is no secret.
_VARIABLE = regex(
    r"(?!.*_(?:ID|AT|NAME|FILE|PATH|DIR|URL|URI|ARN|TYPE|POLICY|REGEX|VERSION|ALGORITHM|TTL|EXPIRY)\Z)"
    r"(?:[A-Z0-9_]*_)?(?:PASSWORD|PASS|SECRET|API_KEY|TOKEN|AUTH)(?:_[A-Z0-9_]*)?\Z"
)
_WORD = regex(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?(?:[^\W\d_A-Z]|[\u0900-\u0e7f])+|\d+")
# Most names hold none of these, which spares compiling the expressions above.
_HINT = regex(
    "pass|p.?w|psk|secret|key|token|auth|cookie|cred|phone|mobile|fax|tel|ssn|social|cv|pin|otp|iban|phrase"
    "|mnemo|wo+r[dt]|sen[aho]|haslo|kode|sala|jelsz|heslo|lozin|parol|sandi|api|cl[ae]|chave|jeton|mdp|salt"
)
_NO_SECRET_KEY = regex(r"(?:CACHE|IDEMPOTENCY|PARTITION|SORT|PRIMARY|PUBLIC|OBJECT|GPG|PRODUCT)_KEY\Z")
_REMARK = regex(r" ?[(（][^()]*[)）]\W*\Z")


@lru_cache(maxsize=4096)
def field_named(name: str) -> Field | None:
    """How to mask the value that goes by this name, if the name gives it away."""
    if len(name) > 64 or (name.isascii() and not _HINT.search(name.lower())):
        return None
    plain = _REMARK.sub("", name.lower() if name.isupper() else name)
    words = "".join(f" {word}" for word in _WORD.findall(plain)).lower()
    if re.fullmatch(_NOT_ONE, words):
        return None
    if re.fullmatch(f"(?:SECURE_)?{_WORDPRESS}", name):
        return SECRET
    if found := next((field for pattern, field in _NAMES if re.fullmatch(pattern, words)), None):
        return found
    if name.endswith("_KEY") and not _NO_SECRET_KEY.search(name):
        return _KEY
    return _MIXED if _VARIABLE.match(name) else None
