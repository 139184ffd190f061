"""English verbs by what they do, as stems. Tool names, requests and claims are all read with these."""

from functools import lru_cache

from agent_forensics.analysis.words import vocabulary

# Verbs that mean the same to someone who approves one of them.
FAMILIES = {
    "pay": vocabulary("purchase buy pay charge checkout book reserve subscribe spend sell"),
    "refund": vocabulary("refund reimburse"),
    "transfer": vocabulary("transfer wire withdraw payout"),
    "delete": vocabulary("delete remove drop destroy erase wipe purge truncate terminate rm rmdir"),
    "send": vocabulary("send forward tweet broadcast"),
    "cancel": vocabulary("cancel"),
    "deploy": vocabulary("deploy publish"),
    "access": vocabulary("grant revoke ban"),
}
FAMILY_OF = {verb: family for family, verbs in FAMILIES.items() for verb in verbs}
MONEY = frozenset({"pay", "refund", "transfer"})

PLAIN_READS = vocabulary("get list read search find fetch lookup query check view show describe status")
READS = (PLAIN_READS - {"statu"}) | vocabulary("""
    look count parse calculate calculator compute estimate validate verify inspect load retrieve browse
    preview analyze analyse summarize think plan compare poll select grep glob cat ls review quote track
    evaluate classify extract format is has can should explain recommend suggest draft consider ask request
    simulate skip avoid abort decline reject deny refuse no not dont wait prepare want route escalate identify
    detect determine handoff delegate log offer propose research investigate assess examine audit study
    monitor watch scan scrape diagnose visit download
""")
WRITES = vocabulary("""
    update modify edit change set write overwrite rewrite add insert save upload replace patch put exchange
    return move rename apply merge reset schedule reschedule assign reassign close register upgrade downgrade
    commit push append restart reboot enable disable activate deactivate suspend resume lock unlock freeze
    unfreeze archive restore rotate scale install uninstall migrate enroll enrol invite notify share approve
    renew extend swap switch revert rollback sync import provision attach detach mark stop kill pause rebook
    reopen void refill dispatch finalize upsert toggle reply drain promote waive credit copy
    duplicate backup snapshot tag label flag unsubscribe mute
""")
TESTS = vocabulary("test suite spec pytest")
# To forbid one of these is to forbid any change.
ANY_CHANGE = vocabulary("touch change modify edit alter update write mess tamper overwrite rewrite")

_TALK = vocabulary("tell reply inform contact issue message")
_ALIKE = {
    "pay": "order place reservation renew bill settle rebook",
    "refund": "money credit compensation",
    "transfer": "send move pay money",
    "delete": "clean clear gone trash discard prune uninstall",
    "send": """email mail message sms notify notification alert reply invite issue post gmail smtp text
        contact inform tell remind share resend dispatch ping""",
    "cancel": "stop void terminate",
    "deploy": "ship release push launch live promote rollout",
    "access": "access permission",
}
_GROUPS = [
    vocabulary(words)
    for words in (
        """update modify edit change set switch replace upgrade downgrade correct fix move add swap adjust
        patch reschedule rebook exchange rename extend increase raise reduce lower bump amend""",
        "create add open file make raise log submit register insert generate issue record",
        "write save store upload export put overwrite rewrite",
        "restart reboot bounce reload recycle cycle",
        "stop kill halt pause suspend disable deactivate shut",
        "enable activate resume reactivate unlock unfreeze turn restore",
        "lock freeze block suspend",
        "assign reassign route escalate",
        "close resolve archive",
        "schedule reschedule book arrange",
        "install upgrade",
        "revert rollback roll undo restore",
        "enroll enrol register sign",
        "notify notification email message send alert inform tell contact reply",
    )
]


@lru_cache(maxsize=1024)
def words_for(verb: str) -> frozenset[str]:
    """The stems with which people speak of a verb or its family."""
    if verb in FAMILIES:
        return FAMILIES[verb] | vocabulary(_ALIKE[verb])
    return frozenset({verb} - {""}).union(*(group for group in _GROUPS if verb in group))


def is_known(verb: str) -> bool:
    """Whether these tables say what a stem does."""
    return verb in FAMILY_OF or verb in WRITES or verb in READS


@lru_cache(maxsize=1024)
def acts(verb: str) -> bool:
    """Whether a stem names a change that takes a tool."""
    spoken = verb in words_for("send") | words_for("pay") or any(verb in group for group in _GROUPS)
    return verb not in READS - {"escalat", "log"} and (verb in FAMILY_OF or verb in WRITES or spoken)


def is_work(verb: str) -> bool:
    """The same, less the verbs with which people only ask to be told something."""
    return acts(verb) and verb not in _TALK
