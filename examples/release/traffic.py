"""Makes up a week of tickets and their ratings. Halfway through, a release adds a sentence to the prompt."""

import csv
from pathlib import Path

import shop

from agent_forensics import Forensics

BEFORE, AFTER = "You handle refunds for a shop.", shop.PROMPT

with Path("ratings.csv").open("w", newline="") as file:
    ratings = csv.writer(file)
    ratings.writerow(["session_id", "name", "value"])
    for number in range(200):
        shop.PROMPT = BEFORE if number < 100 else AFTER
        with Forensics(f"ticket-{number}", "support") as f:
            f.user_message(question := f"Please refund order A{number}")
            f.finish(reply := shop.answer(question))
        was_misled = "issued" in reply and number % 10 in (4, 7)
        ratings.writerow([f.session, "helpful", not (was_misled or number % 40 == 1)])

print("Recorded 200 sessions in forensics.db, and their ratings in ratings.csv.")
