"""`forensics ship`."""

from contextlib import closing
from typing import TYPE_CHECKING

import click

from agent_forensics.cli.common import pass_casefile, progress, say
from agent_forensics.cli.prune import tier_options
from agent_forensics.errors import ForensicsError
from agent_forensics.fleet.address import OutageError, parse_address
from agent_forensics.model.text import plural
from agent_forensics.retention.policy import Policy

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile

PATIENCE_SECONDS = 20.0  # with an outage, when not following


@click.command(epilog="Example: forensics ship --db shop.db --to clickhouses://logs.internal/agents --follow")
@click.option("--to", "url", required=True, metavar="URL", help="The target.")
@click.option("-f", "--follow", is_flag=True, help="Keep shipping, through any outage.")
@click.option(
    "--remove", is_flag=True, help="Drop the target's position, so that prune stops waiting for it."
)
@tier_options
@pass_casefile
def command(
    casefile: "Casefile",
    url: str,
    follow: bool,
    remove: bool,
    hot_days: float,
    warm_days: float,
    llm_share: float,
) -> None:
    """Send events and findings on, from where the last run stopped. Exits 1 if the target stays away.

    \b
    URL (add an s to the scheme for TLS)   Credentials, from the environment
    clickhouse://HOST[:PORT]/DATABASE      CLICKHOUSE_USER, CLICKHOUSE_PASSWORD
    opensearch://HOST[:PORT]/PREFIX        OPENSEARCH_USER, OPENSEARCH_PASSWORD
    elasticsearch://HOST[:PORT]/PREFIX     ELASTICSEARCH_API_KEY, or _USER and _PASSWORD
    otlp://HOST[:PORT][?signals=logs]      OTEL_EXPORTER_OTLP_HEADERS

    The tier options set how long ClickHouse keeps the content that this run sends.
    """
    from agent_forensics.fleet.shipper import Shipper, remove_target, ship
    from agent_forensics.fleet.target import open_target

    address, policy = parse_address(url), Policy(hot_days, warm_days, llm_share)
    if not hasattr(casefile, "reader"):
        raise ForensicsError("--db is the host's evidence file, and --to is where it goes")
    if remove:
        if not remove_target(casefile, str(address)):
            raise ForensicsError(f"this file has never been shipped to {address}")
        say(f"Removed {address}. Shipping to it again starts from the first event.")
        return
    target = open_target(address, policy)
    with closing(Shipper(casefile, str(address), target)) as shipper, progress("Shipping") as update:
        away = False

        def report(outage: OutageError | None, pause: float) -> None:
            nonlocal away
            if outage:
                say(f"{outage}. Trying again in {pause:.1f} s.")
            elif away:
                say("The target is back.")
            away = bool(outage)
            while shipper.notices:
                say(shipper.notices.pop(0))
            if not outage:
                update(*((shipper.events, 0) if follow else (shipper.position, casefile.head().seq)))

        try:
            ship(shipper, follow=follow, patience=PATIENCE_SECONDS, report=report)
        except OutageError as error:
            asked = f", and asked for a pause of {error.retry_after:,.0f} s" if error.retry_after else ""
            say(f"Gave up after {plural(shipper.events, 'event')}: {error}{asked}.")
            say("The next run goes on from there.")
            raise SystemExit(1) from error
        except KeyboardInterrupt:
            if not follow:
                raise
    say(f"Shipped {plural(shipper.events, 'event')} to {address}.")
