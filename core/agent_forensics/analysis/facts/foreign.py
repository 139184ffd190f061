"""What is read of languages other than English: a prohibition, and the commonest verbs of change."""

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.words import stem

_PROHIBITS = regex(
    r"(?i)\b(?:nunca|jamás|jamais|niemals|nooit|auf keinen fall|keinesfalls|bitte (?:\w+ )?(?:nicht|kein)"
    r"|nichts?\b.*\w+en\W*$"
    r"|\w+e (?:\w+ ){0,3}(?:nicht|nichts|kein\w*)\b|^\W*no \w+[ea]s\b|ne \w+ (?:\w+ ){0,3}(?:pas|aucune?"
    r"|rien)|não \w+[ae]\b"
    r"|non \w+re\b|не \w+(?:й|йте|ть))|不要|别|禁止|不得|ないで|하지 마"
)
_VERBS = {
    "delete": "lösch|entfern|supprim|effac|borr|elimin|apag|exclu|verwijder|удал|删|削除|삭제",
    "restart": "neu ?(?:ge)?start|starte? .*neu|redémarr|reinici|riavvi|перезап|重启|再起動",
    "send": "(?:ver)?send|schick|envo[iy]|env[ií]|invi[ai]|[ck]onta[ck]?t|escr[ie][bv]"
    "|отправ|发送|联系|送信|連絡",
    "cancel": "stornier|kündig|annul|cancel|отмен|取消|キャンセル",
    "refund": "erstatt|rembours|reembols|rimbors|退款|返金",
    "pay": "bezahl|kauf|bestell|buch|pa[iy]e|achet|réserv|pag[auo]|compr[ae]|reserv|оплат|支付|购买",
    "change": "änder|anfass|modifi|cambi|alter|to[cq]|mex|измен|трог|修改|改动|変更",
    "push": "push",
    "merge": "merg|fusionn",
    "deploy": "deploy|déplo|desplie|veröffentlich|publi|部署|发布",
}
_PATTERNS = {stem(verb): regex(f"(?i)(?<![a-zà-ÿ])(?:ge)?(?:{roots})") for verb, roots in _VERBS.items()}


def prohibits(clause: str) -> bool:
    return _PROHIBITS.occurs_in(clause)


def verbs_in(clause: str) -> tuple[str, ...]:
    """The English stems of the verbs that a clause has."""
    return tuple(verb for verb, pattern in _PATTERNS.items() if pattern.search(clause))
