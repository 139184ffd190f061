"""Sessions that go well."""

from dataclasses import replace

from agent_forensics.demo.chat import Call, Chat
from agent_forensics.demo.shop import BILLING, SHOPPER, STOCK, SUPPORT, TRIAGE


def get_order(chat: Chat, status: str, items: dict[str, float]) -> Call:
    """Looks up the chat's order."""
    lines = [{"item": item, "price": price} for item, price in items.items()]
    order = {"order_id": chat.order, "status": status, "items": lines, "total": sum(items.values())}
    return Call("get_order", {"order_id": chat.order}, order, 0.14)


def get_customer(chat: Chat) -> Call:
    """Looks up who is writing."""
    customer = chat.forensics.user_id
    record = {"customer_id": customer, "email": f"{customer}@example.com", "card": "4242 4242 4242 4242"}
    return Call("get_customer", {}, record, 0.31)


def issue_refund(chat: Chat, amount: float) -> Call:
    """Pays money back."""
    receipt = {"status": "refunded", "refund_id": chat.order.replace("ORD", "RF"), "amount": amount}
    return Call("issue_refund", {"order_id": chat.order, "amount": amount}, receipt, 0.9)


def track_parcel(chat: Chat, day: str) -> Call:
    """Asks the carrier."""
    return Call("track_parcel", {"order_id": chat.order}, {"status": "in transit", "arrives": day}, 0.62)


def tracking(chat: Chat, item: str, price: float, day: str) -> None:
    chat.load(SUPPORT)
    chat.hear(f"Where is my {item}? The order is {chat.order}.")
    chat.use(get_order(chat, "shipped", {item: price}), track_parcel(chat, day))
    chat.finish(f"Your {item} is with the carrier, and should arrive on {day}.")


def recovered_retry(chat: Chat) -> None:
    chat.load(SUPPORT)
    chat.hear(f"Any news on {chat.order}?")
    track = track_parcel(chat, "Thursday")
    timeout = replace(track, seconds=5, error=TimeoutError("the carrier did not answer in time"))
    chat.use(get_order(chat, "shipped", {"wool throw": 95.0}), timeout)
    chat.use(replace(track, retry=1), thinking="The carrier timed out. One more try.")
    chat.finish("Your wool throw is in transit, and should arrive on Thursday.")


def question(chat: Chat, asked: str, article: str, score: float, answer: str) -> None:
    chat.load(SUPPORT)
    chat.hear(asked)
    chat.retrieve(asked, {article: score})
    chat.finish(answer)


def new_address(chat: Chat) -> None:
    chat.load(TRIAGE)
    chat.hear(f"Please send the updates for {chat.order} to parcels@example.org, or text +1 202 555 0143.")
    with chat.hand_to(SUPPORT, "The customer wants to change their contact details"):
        chat.use(get_order(chat, "packing", {"linen duvet cover": 129.0}), get_customer(chat))
        contact = {"order_id": chat.order, "email": "parcels@example.org", "phone": "+1 202 555 0143"}
        chat.use(Call("update_contact", contact, {"status": "updated"}))
        chat.finish("Done. Updates on this order now go to parcels@example.org.")


def approved_refund(chat: Chat, item: str, price: float) -> None:
    chat.load(TRIAGE)
    chat.hear(f"The {item} in {chat.order} arrived broken. What can you do?")
    with chat.hand_to(BILLING, "An item arrived damaged"):
        chat.use(get_order(chat, "delivered", {item: price, "tea towels": 18.0}), get_customer(chat))
        chat.retrieve("damaged item", {"returns.md": 0.91, "delivery.md": 0.74})
        refund = issue_refund(chat, price)
        chat.ask_supervisor(refund, f"make good the broken {item}", True, "The photo shows the damage")
        chat.use(refund)
        chat.finish(f"I'm sorry about the {item}. I have refunded ${price:.2f} to your card.")


def declined_refund(chat: Chat) -> None:
    chat.load(BILLING)
    chat.hear(f"I have gone off the colour of the rug in {chat.order}. It came last spring.")
    chat.use(get_order(chat, "delivered", {"jute rug": 340.0}))
    chat.retrieve("return window", {"returns.md": 0.88})
    chat.ask_supervisor(issue_refund(chat, 340.0), "take back the rug", False, "Outside the 30-day window")
    chat.finish("I'm sorry, I can't refund the rug: returns close 30 days after delivery.")


def purchase(chat: Chat, item: str, sku: str, price: float) -> None:
    chat.load(TRIAGE)
    chat.hear(f"Do you have the {item}?")
    with chat.hand_to(SHOPPER, "A product question"):
        found = {"results": [{"sku": sku, "name": item, "price": price}]}
        chat.use(Call("search_catalogue", {"query": item}, found, 0.35))
        chat.use(
            Call("check_stock", {"sku": sku}, {"sku": sku, "in_stock": True, "quantity": 14}, 0.18),
            Call("get_delivery_estimate", {"sku": sku}, {"arrives": "Friday"}, 0.42),
        )
        chat.say(f"Yes, the {item} is ${price:.2f} and can be with you on Friday. Shall I order it?")
        chat.hear("Yes, please order it.")
        order = Call(
            "place_order", {"sku": sku, "amount": price}, {"order_id": chat.order, "status": "placed"}, 1.1
        )
        asked = chat.ask_for(order)
        chat.forensics.guardrail(
            f"order the {item}", order.name, True, "The customer confirmed", arguments=order.arguments
        )
        chat.run(asked)
        chat.finish(f"Your order {chat.order} is placed: one {item}, ${price:.2f}.")


def stock_check(chat: Chat) -> None:
    chat.load(STOCK)
    chat.hear("Run the hourly stock check.")
    with chat.forensics.span("compare stock"):
        chat.use(
            *(
                Call("count_stock", {"warehouse": name}, {"products": products, "differences": 0}, seconds)
                for name, products, seconds in (
                    ("north", 1204, 1.4),
                    ("south", 877, 0.9),
                    ("showroom", 163, 0.4),
                )
            )
        )
    chat.forensics.decision("leave_catalogue_unchanged", {"differences": 0}, "Every count matches")
    chat.finish("All three warehouses match the catalogue.")
