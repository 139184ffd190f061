"""Passwords that commands, calls and connection strings take by position or after a one-letter option."""

import re
from collections.abc import Iterator

from agent_forensics.capture.finders.base import QUOTE, Finder, Hit, Span, form, line_before
from agent_forensics.capture.finders.looks import is_ordinary, is_wordy, looks_secret, says_nothing
from agent_forensics.capture.finders.assignments import quoted, word

_LONGEST = 2000  # characters of a command that are searched for its password
_GAP = rf"(?:{QUOTE}, ?|[ \t]+)"  # between two words of a command, be it a line or a list
_ARGUMENT = rf"[^\s,-][^\s,]*?{_GAP}"
_USER = r"""(?P<open>\\*["'])?[^\s:%"']*"""


def _option(letters: str) -> str:
    return rf"""[\s"']-(?:{letters})(?:{_GAP}|=)"""


# Programs, and what stands between one's name and its password.
_PROGRAMS = {
    "login": _option("p"),  # docker, podman, helm, az, oc, cf and others
    "mysql[a-z]*|mariadb|7za?|rar|unrar": r"""[\s"']-p(?=[^\s,]{3})""",
    "sshpass": rf"\A{_GAP}{QUOTE}?-p{_GAP}?",
    "mongo(?:sh|dump|restore|export|import)?|twine|cqlsh|cypher-shell|rabbitmqadmin|useradd|usermod": _option("p"),
    "redis-cli|valkey-cli": rf"{_option('a')}|(?i: auth )",
    "sqlcmd|bcp|ipmitool|mosquitto_[ps]ub|unzip|zip": _option("P"),
    "ldap[a-z]+|add-generic-password": _option("w"),
    "ssh-keygen": _option("N|P"),
    "openssl": rf"{_option('k')}|\bpass:",
    "snmp[a-z]+": _option("c|A|X"),
    "curl": rf"""[\s"'](?:-[A-Za-z]*[uU]{_GAP}?|--(?:proxy-)?user(?:{_GAP}|=)){_USER}:(?!//)|{_option("b|-cookie")}(?=\S+=)""",
    "lftp": rf"{_option('a|u|-auth')}{_USER}[:,]",
    "smbclient|rpcclient": rf"{_option('U')}{_USER}%",
    "sqlplus|expdp|impdp": rf"\A(?: -\w+)* {_USER}/",
    "htpasswd": rf"\A{_GAP}(?:-[a-mo-zA-Z]*b[a-mo-zA-Z]*{_GAP}(?:-\w{_GAP})*{_ARGUMENT}|-\w*b\w*{_GAP}){_ARGUMENT}",
    "add_user|change_password|wpa_passphrase|net user": rf"\A{_GAP}{_ARGUMENT}",
    "vault login|vault operator unseal|add-authtoken|ConvertTo-SecureString": rf"\A(?: -String)?{_GAP}",
    "secret set|secret create|secrets? put|put-parameter": _option("b|-body|-value"),
}  # fmt: skip
_STOP = r"(?<![\\\f\r])[\f\r]*\n| &&| \|\|? |; "
_PIPED = r"""\b(?:echo|printf)(?: -\w+| ['"]%s\s*['"])? +(?=[^|\n]+\|[^|\n]*\Z)"""


def _in_command(text: str, spans: Iterator[Span]) -> Iterator[Hit]:
    for start, end in spans:
        before = next(before for names, before in _PROGRAMS.items() if re.fullmatch(names, text[start:end]))
        stop = re.search(_STOP, rest := text[end : end + _LONGEST])
        for found in re.finditer(before, rest[: stop.start()] if stop else rest):
            lead = line_before(text, end + found.end())
            first, last = word(text, end + found.end(), lead)
            if opened := found.groupdict().get("open"):
                last = (quoted(text, end + found.end("open") - len(opened)) or (first, last))[1]
            if text[start:end] in ("sqlplus", "expdp", "impdp") and "@" in text[first:last]:
                last = text.rindex("@", first, last)
            value = text[first:last]
            if value[:1] not in "-/" and not says_nothing(value) and not (is_ordinary(value) and len(value) < 6):
                yield first, last, "SECRET"


def _piped_in(text: str, spans: Iterator[Span]) -> Iterator[Hit]:
    """What `echo` hands to a command that reads a password."""
    for start, end in spans:
        lead = line_before(text, start, 400)
        echo = re.search(_PIPED, lead)
        here = re.compile(r"[^\n|;]{0,200}?<<< ?").match(text, end)
        if echo or here:
            first, last = word(text, start - len(lead) + echo.end() if echo else here.end())  # type: ignore[union-attr]
            if text[start:end] == "chpasswd":
                first += text[first:last].find(":") + 1
            if not says_nothing(text[first:last]):
                yield first, last, "SECRET"


def _next_word(text: str, spans: Iterator[Span]) -> Iterator[Hit]:
    for _, end in spans:
        span = quoted(text, end - 1 - len(re.search(r"\\*\Z", text[max(0, end - 8) : end - 1])[0]))  # type: ignore[index]
        if span and not says_nothing(text[slice(*span)]):
            yield *span, "SECRET"


def _in_url(before: str, value: str, after: str) -> bool:
    port = re.match(r"\d+(?:[?#]\w+=|/)", value)
    return not (port or after.startswith("@sha256:") or says_nothing(value))


def _unlike_a_word(_before: str, value: str, _after: str) -> bool:
    return looks_secret(value)


def _is_given(_before: str, value: str, _after: str) -> bool:
    return not (says_nothing(value) or is_ordinary(value))


def _bearer(_before: str, value: str, _after: str) -> bool:
    return not is_wordy(value)


_USER_IN_URL = r"://[^\s/:]*:[^\s@]*@"
_STRING = rf"""{QUOTE}[^"'\n]*{QUOTE}"""
_ANY_ARGUMENT = rf"(?:{_STRING}|[\w.$]+), ?"
FINDERS = (
    form("PASSWORD", r"""://[^\s/:"']*:([^\s/"]+)@""", _in_url, hint=_USER_IN_URL),
    form("PASSWORD", r"://[\w.-]+:(\d*[A-Za-z+][^\s/\"'@]*/[^\s\"'@]*)@[\w.-]+[:/\s\"']", _unlike_a_word, hint=_USER_IN_URL),  # pasted in unescaped
    form("PASSWORD", r"\w:([^\s:\"'@]+)@(?:tcp|unix)\(|jdbc:oracle:\w+:\w+/([^\s@]+)@", _is_given, hint=r"@(?:tcp|unix)\(|jdbc:oracle"),
    form("SECRET", r"://([A-Za-z0-9_]{20,})@", _unlike_a_word, hint=r"://\w+@"),  # a token in the place of a user's name
    form("PASSWORD", r"(?m)(?:^|[\t\"'→ ])[\w.*-]+:(?:[56]\d{3}|\*):[\w*-]+:[\w*.@-]+:([^\s\"']+)", _is_given, hint=r":(?:[56]\d{3}|\*):[\w*-]+:"),  # .pgpass
    form("SECRET", r"(?i:bearer) +([\w.~+/=-]{11,}[\w=])", _bearer, hint="(?i:bearer) "),
    form("SECRET", r"(?:hooks\.slack\.com/[a-z]+|discord(?:app)?\.com/api/webhooks|hooks\.zapier\.com/hooks/catch"
         r"|webhook\.office\.com/webhookb2)/([\w/@-]{12,})", hint=r"hooks\.[sz]|/webhook[sb]"),
    form("SECRET", r"[?&;](?i:key|sig|[a-z-]*signature)=([\w.~+/=%-]{16,})", _unlike_a_word, hint="[?&;-](?i:key|sig|signature)="),
    Finder(rf"\b({'|'.join(_PROGRAMS)})(?:[ \t]|{QUOTE},)", _in_command),
    Finder(r"--password-stdin|--with-token|sudo -k?S|chpasswd|passwd --stdin|--passphrase-fd", _piped_in),
    Finder(
        rf"(?:(?i:identified with \w+ by|(?:user|to) \S+ identified by|password for \S+ ?=) |IDENTIFIED BY "
        rf"|(?:\bauth ?= ?[(\[]|(?:Basic_?Auth\w*|basic_auth|DigestAuth|Credentials?|Authentication|\.login|\.authenticate)\()"
        rf"{_ANY_ARGUMENT}|(?:getConnection|mysqli|mysqli?_connect|PDO)\({_ANY_ARGUMENT}{_ANY_ARGUMENT}){QUOTE}",
        _next_word,
        hint=r"(?i:identified [bw]|password for)|auth ?= ?[(\[]|(?:[aA]uth|Authentication\w*|Credentials?|\.login|\.authenticate|getConnection|mysqli|_connect|PDO)\(",
    ),
    form("SECRET", r"(?:IDENTIFIED BY|\bAUTH(?: default)? |(?i:creds|credentials|login)(?: are| is|:) \S+ ?[/:]) ?([^\s\"';,]*[^\s\"';,.])", _unlike_a_word,
         hint=r"IDENTIFIED BY|\bAUTH |(?i:creds|credentials|login)(?: are| is|:) "),
)  # fmt: skip
