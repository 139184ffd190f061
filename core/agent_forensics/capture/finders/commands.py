"""Passwords that commands, calls and connection strings take by position or after a one-letter option."""

import re
from collections.abc import Iterator

from agent_forensics.capture.finders.base import QUOTE, Finder, Hit, Span, form, line_before
from agent_forensics.capture.finders.extent import quoted, word
from agent_forensics.capture.finders.looks import is_ordinary, is_wordy, looks_secret, says_nothing
from agent_forensics.model.regex import regex

_LONGEST = 2000  # characters of a command that are searched for its password
_GAP = rf"(?:{QUOTE}, ?|[ \t]+)"  # between two words of a command, be it a line or a list
_ARGUMENT = rf"[^\s,-][^\s,]*?{_GAP}"
_USER = r"""(?P<open>\\*["'])?[^\s:%"']*"""


def _option(letters: str) -> str:
    return rf"""[\s"']-(?:{letters})(?:{_GAP}|=)"""


# Programs, and what stands between one's name and its password.
_PROGRAMS = {
    "login": rf"{_option('p')}| -p(?=\S*\d)",  # docker, podman, helm, az, oc, cf and others
    "mysql[a-z]*|mariadb|7za?|rar|unrar": r"""[\s"']-p(?=[^\s,]{3})""",
    "sshpass": rf"\A{_GAP}{QUOTE}?-p{_GAP}?",
    "mongo(?:sh|dump|restore|export|import)?|twine|cqlsh|cypher-shell|rabbitmqadmin|useradd": _option("p"),
    "redis-cli|valkey-cli": rf"{_option('a')}|(?i: auth )",
    "sqlcmd|bcp|ipmitool|mosquitto_[ps]ub|unzip|zip": _option("P"),
    "ldap[a-z]+|add-generic-password": _option("w"),
    "ssh-keygen": _option("N|P"),
    "openssl": rf"{_option('k')}|\bpass:",
    "snmp[a-z]+": _option("c|A|X"),
    "curl": rf"""[\s"'](?:-[A-Za-z]*[uU]{_GAP}?|--(?:proxy-)?user(?:{_GAP}|=)){_USER}:(?!//)"""
    rf"|{_option('b|-cookie')}(?=\S+=)",
    "lftp": rf"{_option('u')}{_USER},",
    "smbclient|rpcclient": rf"{_option('U')}{_USER}%",
    "sqlplus|expdp|impdp": rf"\A(?: -\w+)* {_USER}/",
    "htpasswd": rf"\A{_GAP}(?:-(?!\w*n)\w*b\w*{_GAP}(?:-\w{_GAP})*{_ARGUMENT}|-\w*b\w*{_GAP}){_ARGUMENT}",
    "add_user|change_password|wpa_passphrase|net user": rf"\A{_GAP}{_ARGUMENT}",
    "net use": r" /(?i:user):\S+ ",
    "vault login|vault operator unseal|add-authtoken|ConvertTo-SecureString": rf"\A(?: -String)?{_GAP}",
    "secret set|secret create|secrets? put|put-parameter": _option("b|-body|-value"),
}
_STOP = r"(?<![\\\f\r])(?:\f|\r?)\n|\f\f\f\f?\n(?! )| &&| \|\|? |; "
_ECHO = regex(r"""\b(?:echo|printf)(?: -\w+| ['"]%s\s*['"])? +(?=[^|\n]+\|[^|\n]*\Z)""")
_HERE_STRING = regex(r"[^\n|;]{0,200}?<<< ?")


def _in_command(text: str, spans: Iterator[Span]) -> Iterator[Hit]:
    searched: dict[str, int] = {}
    for start, end in spans:
        if end < searched.get(text[start:end], 0):
            continue
        before = next(before for names, before in _PROGRAMS.items() if re.fullmatch(names, text[start:end]))
        stop = re.search(_STOP, rest := text[end : end + _LONGEST])
        if not before.startswith(r"\A"):
            searched[text[start:end]] = end + (stop.start() if stop else _LONGEST // 2)
        for found in re.finditer(before, rest[: stop.start()] if stop else rest):
            lead = line_before(text, end + found.end())
            first, last = word(text, end + found.end(), lead)
            if opened := found.groupdict().get("open"):
                last = (quoted(text, end + found.end("open") - len(opened)) or (first, last))[1]
            if text[start:end] in ("sqlplus", "expdp", "impdp") and "@" in text[first:last]:
                last = text.rindex("@", first, last)
            value = text[first:last]
            if (
                not re.match(r"-|/[a-z]+\Z", value)
                and not says_nothing(value)
                and not (is_ordinary(value) and len(value) < 6)
            ):
                yield first, last, "SECRET"


def _piped_in(text: str, spans: Iterator[Span]) -> Iterator[Hit]:
    """What `echo` or a here-string hands to a command that reads a password."""
    for start, end in spans:
        line = start - len(line_before(text, start, 400))
        if given := _ECHO.search(text, line, start) or _HERE_STRING.match(text, end):
            first, last = word(text, given.end())
            if text[start:end] == "chpasswd":
                first += text[first:last].find(":") + 1
            if not says_nothing(text[first:last]):
                yield first, last, "SECRET"


def _strings(text: str, spans: Iterator[Span]) -> Iterator[Hit]:
    """The strings that these quotes open."""
    for start, _ in spans:
        if (span := quoted(text, start)) and not says_nothing(text[slice(*span)]):
            yield *span, "SECRET"


def _in_url(before: str, value: str, after: str) -> bool:
    port = re.match(r"\d+(?:[?#]\w+=|/)", value)
    return not (port or after.startswith("@sha256:") or says_nothing(value))


def _unlike_a_word(_before: str, value: str, _after: str) -> bool:
    return looks_secret(value)


def _is_given(_before: str, value: str, _after: str) -> bool:
    return not (says_nothing(value) or is_ordinary(value))


def _bearer(_before: str, value: str, _after: str) -> bool:
    return not is_wordy(value) or (
        value.islower() and len(re.findall("[-_]", value)) > 1 and not says_nothing(value)
    )


_IN_URL = r"://[^\s/:]*:[^\s@]*@"
_ARGUMENT_OF_CALL = rf"""(?:{QUOTE}[^"'\n]*{QUOTE}|[\w.$]+), ?"""
_TAKES_LOGIN = (
    r"(?:Basic_?Auth\w*|basic_auth|DigestAuth|Credentials?|Authentication|\.login|\.authenticate)\("
)
_TAKES_HOST = r"(?:getConnection|mysqli|mysqli?_connect|PDO)\("
_IN_SQL = r"IDENTIFIED BY |(?i:identified with \w+ by|(?:user|to) \S+ identified by|password for \S+ ?=) "
_LOGIN_IS = r"(?i:creds|credentials|login)(?: are| is|:) "
_WEBHOOKS = (
    r"hooks\.slack\.com/[a-z]+|discord(?:app)?\.com/api/webhooks|hooks\.zapier\.com/hooks/catch"
    r"|webhook\.office\.com/webhookb2"
)

FINDERS = (
    form("PASSWORD", r"""://[^\s/:"']*:([^\s/"]+)@""", _in_url, hint=_IN_URL),
    # One with a slash, pasted in unescaped.
    form("PASSWORD", r"""://[\w.-]+:(\d*[A-Za-z+][^\s/"'@]*/[^\s"'@]*)@""", _unlike_a_word, hint=_IN_URL),
    form("PASSWORD", r"""\w:([^\s:"'@]+)@(?:tcp|unix)\(""", _is_given, hint=r"@(?:tcp|unix)\("),  # Go's MySQL
    form("PASSWORD", r"jdbc:oracle:\w+:\w+/([^\s@]+)@", _is_given, hint="jdbc:oracle"),
    form("SECRET", r"https?://(\w{20,})@", _unlike_a_word, hint=r"://\w+@"),  # a token in the place of a user
    form(  # a line of .pgpass
        "PASSWORD",
        r"""(?m)(?:^|[\t"'→ ])[\w.*-]+:(?:[56]\d{3}|\*):[\w*-]+:[\w*.@-]+:([^\s"'*][^\s"']*)""",
        _is_given,
        hint=r":(?:[56]\d{3}|\*):[\w*-]+:",
    ),
    form("SECRET", r"(?i:bearer) +([\w.~+/=-]{11,}[\w=])", _bearer, hint="(?i:bearer) "),
    form("SECRET", rf"(?:{_WEBHOOKS})/([\w/@-]{{12,}})", hint=r"hooks\.[sz]|/webhook[sb]"),
    form(
        "SECRET",
        r"[?&;](?i:key|sig|[a-z-]*signature)=([\w.~+/=%-]{16,})",
        _unlike_a_word,
        hint="[?&;-](?i:key|sig|signature)=",
    ),
    Finder(rf"\b({'|'.join(_PROGRAMS)})(?:[ \t]|{QUOTE},)", _in_command),
    Finder(r"--password-stdin|--with-token|sudo -k?S|chpasswd|passwd --stdin|--passphrase-fd", _piped_in),
    Finder(
        rf"(?:{_IN_SQL}|(?:\bauth ?= ?[(\[]|{_TAKES_LOGIN}|{_TAKES_HOST}{_ARGUMENT_OF_CALL})"
        rf"{_ARGUMENT_OF_CALL})({QUOTE})",
        _strings,
        hint=rf"(?i:identified [bw]|password for)|auth ?= ?[(\[]|{_TAKES_LOGIN}|{_TAKES_HOST}",
    ),
    form(
        "SECRET",
        rf"""(?:IDENTIFIED BY |\bAUTH(?: default)? |{_LOGIN_IS}\S+ ?[/:] ?)([^\s"';,]*[^\s"';,.])""",
        _unlike_a_word,
        hint=rf"IDENTIFIED BY|\bAUTH |{_LOGIN_IS}",
    ),
)
