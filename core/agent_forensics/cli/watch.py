"""`forensics watch`."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import print_json, refresh, say
from agent_forensics.cli.following import follows_casefile
from agent_forensics.errors import MissingFileError
from agent_forensics.model.findings import SEVERITY_RANK
from agent_forensics.model.text import plural

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile
    from agent_forensics.outputs.alerts.payloads import Alert
    from agent_forensics.outputs.alerts.watch import Watch
    from agent_forensics.outputs.alerts.webhook import Webhook

_QUIET_SECONDS = 30  # a call comes to count as hung with no new event
_AFTER_FAILURE_SECONDS = 60
_REST_SECONDS = 0.2  # at least, after a look, so that a busy file is analysed in batches


@click.command(
    epilog="Example: FORENSICS_WEBHOOK=https://hooks.slack.com/services/... forensics watch --db shop.db"
)
@click.option(
    "--webhook",
    metavar="URL",
    envvar="FORENSICS_WEBHOOK",
    show_envvar=True,
    help="Also post to Slack, Discord or any URL. The variable keeps it out of the process list.",
)
@click.option(
    "--min-severity",
    type=click.Choice(list(SEVERITY_RANK), case_sensitive=False),
    default="HIGH",
    show_default=True,
)
@click.option(
    "--existing", is_flag=True, help="On the first start, also alert on what the file already holds."
)
@click.option("--once", is_flag=True, help="Look once and exit, for cron; exit 1 if the webhook failed.")
@click.option(
    "--state",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to remember what was sent; by default, in your user's state folder.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@follows_casefile
def command(
    casefile: "Casefile",
    waited: bool,
    webhook: str | None,
    min_severity: str,
    existing: bool,
    once: bool,
    state: Path | None,
    as_json: bool,
) -> None:
    """Alert on each new finding once, even across restarts. The evidence file is only read."""
    from agent_forensics.outputs.alerts.watch import Watch, default_state
    from agent_forensics.outputs.alerts.webhook import Webhook

    hook = Webhook(webhook) if webhook else None
    kept = state.expanduser().resolve() if state else default_state(str(casefile.path), webhook)
    watch = Watch(casefile, SEVERITY_RANK[min_severity], kept)
    refresh(casefile)
    if existing or waited:
        watch.sent([])
    elif skipped := watch.skip_existing():
        say(f"Skipped {plural(skipped, 'finding')} from before this first start; see `forensics check`.")
    if not once:
        say(f"Watching {casefile.path} for findings at {min_severity} or above (Ctrl+C stops).")
        _follow(casefile, watch, hook, as_json)
    elif not _deliver(watch, hook, _shown(watch.look(), as_json)):
        raise SystemExit(1)


def _follow(casefile: "Casefile", watch: "Watch", hook: "Webhook | None", as_json: bool) -> None:
    from agent_forensics.wakeups import Wakeups, database_files

    waiting: list[Alert] = []
    seen, look_by, send_from = None, 0.0, 0.0
    with Wakeups(database_files(casefile.path) if hasattr(casefile, "reader") else ()) as wakeups:
        while True:
            started, rest = time.monotonic(), 0.0
            with suppress(MissingFileError):  # it is being replaced
                if (head := casefile.head()) != seen or started >= look_by:
                    if seen and head != seen:
                        wakeups.changed()
                    waiting += _shown(watch.look(), as_json)
                    seen, look_by = head, started + _QUIET_SECONDS
                    rest = min(max(_REST_SECONDS, time.monotonic() - started), 1)
            if waiting and started >= send_from and not (hook and hook.pause()):
                if _deliver(watch, hook, waiting):
                    waiting = []
                else:
                    send_from = time.monotonic() + _AFTER_FAILURE_SECONDS
            time.sleep(rest)
            wakeups.sleep()


def _shown(alerts: "list[Alert]", as_json: bool) -> "list[Alert]":
    from agent_forensics.outputs.alerts.payloads import headline

    for alert in alerts:
        if as_json:
            print_json(alert, indent=0)
        else:
            click.echo(headline(alert))
    return alerts


def _deliver(watch: "Watch", hook: "Webhook | None", alerts: "list[Alert]") -> bool:
    if alerts and hook and not hook.post(alerts):
        return False
    watch.sent(alerts)
    return True
