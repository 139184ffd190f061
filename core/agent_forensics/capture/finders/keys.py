"""Keys, tokens and password hashes that their own form gives away."""

import binascii
import re
from collections.abc import Iterator

from agent_forensics.capture.finders.base import BOUNDARY, GUTTER, Finder, Hit, Span, form
from agent_forensics.capture.finders.looks import is_opaque
from agent_forensics.model.regex import regex

# What providers' keys start with. The rest is at least 16 characters, and must look random.
_PREFIXES = (
    # Models, search and tracing
    "sk[-_]|gsk_|xai-|pplx-|csk-|r8_|hf_|api_org_|nvapi-|tgp_v1_|fw_|fc-|tvly-|jina_|llx-|pcsk_|lsv2_"
    "|wandb_v1_|rpa_|apify_api_|e2b_|bedrock-api-key-|cog_|apk_user_"
    # Code and packages
    "|gh[pousr]_|github_pat_|gl(?:pat|dt|rt|ptt|cbt|ft|ffct|imt|oas|soat|agent)-|GR1348941|BBDC-|AT[AC]TT"
    "|npm_|pypi-Ag|rubygems_|CLOJARS_|dckr_[po]at_|SWMTKN-|SWMKEY-|AKCp|cmVmdGtu|CCIPAT_|sgp_|sq[uap]_"
    "|bk(?:ua|aa|ar|ct|pt|ps)_|PMAK-|pul-|lin_api_|figd_|ntn_|secret_|rdme_|pnu_"
    # Clouds and databases
    "|GOCSPX-|do[opr]_v1_|HRKU-|cf[ua]t_|vc[kapri]_|nfp_|rnd_|fo1_|fm[12][ar]?_|ddp_|sbp_|sb_secret_|napi_"
    "|pscale_|mdb_sa_sk_|CCDB1_|AstraCS:|essu_|tskey-|sha256~|ops_eyJ|AGE-SECRET-KEY-|glc_|glsa_|sntry[su]_"
    "|NRAK-|phx_"
    # Payments and messages
    "|rk_(?:live|test|prod)_|whsec_|shp(?:at|ca|pa|ss)_|sq0(?:atp|csp)-|pdl_(?:live|sdbx)_|FLWSECK|xnd_"
    "|duffel_|shippo_|EZ[AT]K|xkeysib-|xsmtpsib-|pat-(?:na|eu)1-|x(?:ox[a-z]|app)-"
)
# The same for keys that have dots in them, each with a hint.
_DOTTED = r"ya29|AQ|SG|hv[sbr]|dp\.(?:pt|st|sa|ct)|dt0[cs]\d\d|mlsn|xoxe|pat[A-Za-z0-9]{14}|\w+\.atlasv1"
_DOTTED_HINT = r"ya29\.|AQ\.|SG\.|hv[sbr]\.|dp\.[psc][ta]\.|dt0[cs]|mlsn\.|xoxe\.|\.[0-9a-f]{12}|\.atlasv1"
# Keys with a form of their own, by their hints.
_EXACT = {
    "AKIA|ASIA|ABIA|ACCA": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}",  # AWS
    "ABSK": r"ABSK[A-Za-z0-9+/=]{60,}",  # Bedrock
    "AIza|1//0": r"AIza[\w-]{35}|1//0[\w-]{30,}",  # Google
    "LTAI": r"LTAI[A-Za-z0-9]{12,}",  # Alibaba
    r"\dQ~": r"[\w~.]{3}\dQ~[\w~.-]{30,}[\w~-]",  # Microsoft Entra
    "(?:dapi|SK|key-)[0-9a-f]{4}": r"(?:dapi|SK|key-)[0-9a-f]{32}\b",  # Databricks, Twilio, Mailgun
    r"\d:AA": r"(?:bot)?\d{8,10}:AA[\w-]{33}",  # Telegram
    r"\bre_\w{8}_": r"re_[A-Za-z0-9]{8}_[A-Za-z0-9]{24}\b",  # Resend
    "eyJrIjoi": r"eyJrIjoi[\w+/=]{30,}",  # Grafana
    "A3-": r"A3-[A-Z0-9]{6}-[A-Z0-9-]{29,}",  # 1Password
}
_HASH = r"(?:\$(?:2[abxy]|[156y]|apr1|argon2i?d?|scrypt)|pbkdf2_sha\d+)\$"

_BASE64 = r"[A-Za-z0-9+/]"
_LINE_OF_KEY = regex(rf"{_BASE64}+=*")
# Between two lines of a key: a space, or the end of a line with whatever code or a viewer puts around it.
_DRESSING = r"""(?:[ \f\r\\"',]|[+.](?=\s)){0,20}"""
_TO_NEXT_LINE = regex(rf"{_DRESSING}(?:(?:<br ?/?>\s*|\n{GUTTER}){_DRESSING}){{1,3}}| ")
_BEGIN = regex(r"-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}")
_END = regex(r"-{0,5} ?END ([A-Z0-9 ]*)-{4,5}")
_HEADER = regex(r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n\f]*")
_PUBLIC = regex(
    r"MII...CC|MII...ANBgkqhkiG9w0BAQEF|MIIBCgKC|MIGfMA0G|MFkwEwYH|AAAA[BCE]|iVBOR|/9j/|R0lGOD|JVBER|UEsDB|H4sI"
)
# Two lines of a key all but always hold this.
_SCRAMBLED = r"[A-Z][a-z]{0,2}[0-9+/]+[A-Za-z]+[0-9+/A-Z]"
_KEY_START = r"MII[A-Za-z0-9+/]{3}IBA|MH[cQ]CAQEE|MIG.AgE[AB]|MIH.AgE[AB]|MC4CAQAw|b3BlbnNzaC1rZXk"


def _random(_before: str, value: str, _after: str) -> bool:
    """A key has a long run of letters and digits, or both cases and digits; a name made of words has not."""
    tail = value[3:]
    mixed = len(re.findall(r"\d[A-Za-z]|[a-z][A-Z]{2}", tail)) > 1 and not tail.islower()
    unbroken = re.search(r"[A-Za-z0-9]{20}", tail) and not re.search(r"(?:[A-Z][a-z]{3,}){3}", tail)
    return bool(mixed or unbroken or is_opaque(tail) or re.search(r"[0-9a-f]{8}-[0-9a-f]{4}-|\d{10}", tail))


def _is_mixed(line: str) -> bool:
    return not (line.islower() or line.isupper() or line.isdigit()) and sum(map(str.isupper, line[:64])) > 8


def _private_keys(text: str, spans: Iterator[Span]) -> Iterator[Hit]:
    """A key from its BEGIN line, or from as much of its body as there is."""
    done = 0
    for start, _ in spans:
        if start < done:
            continue
        begin = _BEGIN.match(text, start)
        done, widths, closing = _body(text, begin.end() if begin else start, headed=bool(begin))
        if max(widths, default=0) >= 16 if begin else _is_private(text, start, done, widths, closing):
            yield start, done, "PRIVATE_KEY"


def _is_private(text: str, start: int, end: int, widths: list[int], closing: str) -> bool:
    """Whether base64 with no BEGIN line is a private key."""
    if closing or re.match(_KEY_START, text[start : start + 20]):
        return not closing or "PRIVATE" in closing
    if _PUBLIC.match(text, start) or "BEGIN " in text[max(0, start - 120) : start]:
        return False
    # Only the width of its lines says that it is PEM, so it is masked in case.
    wrapped = len(widths) > 1 and max(widths) in (64, 70) and (widths[1] >= 60 or text[end - 1] == "=")
    return (wrapped or text.startswith("MII", start)) and _is_mixed(text[start : start + 64])


def _body(text: str, end: int, *, headed: bool) -> tuple[int, list[int], str]:
    """Where lines of base64 end, their widths, and what their END line says that they are."""
    widths: list[int] = []
    while True:
        gap = _TO_NEXT_LINE.match(text, end) if headed or widths else None
        start = gap.end() if gap else end
        if closing := _END.match(text, start):
            return closing.end(), widths, closing[1]
        if headed and not widths and (header := _HEADER.match(text, start)):
            end = header.end()
            continue
        line = _LINE_OF_KEY.match(text, start + (text[start : start + 1] == "=" and bool(widths)))
        if not line:
            return end, widths, ""
        if len(line[0]) < 16 or (widths and len(line[0]) < 40 and not _is_mixed(line[0] * 4)):
            after = _TO_NEXT_LINE.match(text, line.end())
            follows = after.end() if after else line.end()
            last = _END.match(text, follows) or text.startswith("=", follows) or line[0].endswith("=")
            if not (last or (widths and line.end() == len(text) and not line[0][1:].islower())):
                return end, widths, ""
        widths.append(len(line[0]))
        end = line.end()


def _between_lines(text: str, spans: Iterator[Span]) -> Iterator[Hit]:
    """A whole key whose lines are dressed in some way that `_body` does not know."""
    done = 0
    for start, end in spans:
        if start >= done:
            closing = text.find("-----END ", end, done := end + 16_000)
            found = _END.match(text, closing) if closing >= 0 else None
            done = found.end() if found else done
            body = text[end:closing].strip() if found else ""
            if body and (" " not in body or any(map(_is_mixed, re.findall(rf"{_BASE64}{{40,}}", body)))):
                yield start, done, "PRIVATE_KEY"


def decoded(encoded: str) -> str:
    """The text that some base64 holds, which may be cut off; empty if it holds no text."""
    encoded = "".join(encoded.split()).rstrip("=")
    try:
        return binascii.a2b_base64(encoded[: len(encoded) - (len(encoded) % 4 == 1)] + "==").decode()
    except ValueError:
        return ""


def _is_login(_before: str, value: str, _after: str) -> bool:
    login = decoded(value)
    return ":" in login and login.isprintable()


FINDERS = (
    Finder(
        rf"({_BEGIN.pattern})|({_KEY_START})"
        rf"""|(?:^|[\s"'→>:|])[+-]?((?:{_BASE64}{{16,}}[\f\r]*\n)?{_BASE64}{{60}}"""
        rf"""|{_BASE64}{{4,}}=*[\s\\"',+]+-----END)""",
        _private_keys,
        hint=rf"PRIVATE KEY|MII|MI[GH].AgE|MH[cQ]C|MC4C|b3Bl|{_SCRAMBLED}",
    ),
    Finder(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----", _between_lines),
    form("JWT", rf"{BOUNDARY}(eyJ[\w-]{{8,}}\.[\w-]{{3,}}(?:\.[\w.-]*[\w-])?)", hint="eyJ"),
    form(
        "API_KEY",
        rf"{BOUNDARY}((?:{_PREFIXES})[\w+/-]{{16,}}(?:\.[\w-]{{2}}\.?\w{{7,9}}\b|=*))",
        _random,
        hint=rf"{BOUNDARY}(?:{_PREFIXES})[\w+/-]{{4}}",
    ),
    form("API_KEY", rf"{BOUNDARY}((?:{_DOTTED})\.[\w.-]{{19,}}[\w-])", _random, hint=_DOTTED_HINT),
    form("API_KEY", rf"{BOUNDARY}({'|'.join(_EXACT.values())})", hint="|".join(_EXACT)),
    form(  # Discord
        "API_KEY", r"\b[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27,}", _random, hint=r"\.[\w-]{6}\.[a-z_-]*[A-Z0-9]"
    ),
    form("SECRET", rf"{_HASH}[\w./+$=,]{{20,}}[\w/+=]", hint=_HASH),
    form("SECRET", rf"(?i:basic) +({_BASE64}{{6,}}=*)", _is_login, hint="(?i:basic) "),
)
