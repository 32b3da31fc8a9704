"""The built-in tasks: route an online shop's customer messages to the right team.

A message is a problem, put in one of several ways, between an opening and a sign-off that say
nothing about the team. The wording is model-written and the labels follow from the templates.
"""

import random

ITEMS = (
    "kettle", "desk lamp", "backpack", "blender", "monitor", "rain jacket", "keyboard", "tent",
    "office chair", "coffee grinder", "toaster", "printer", "suitcase", "drill", "heater",
)  # fmt: skip
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "last week", "the weekend")
OPENINGS = ("", "", "", "Hi, ", "Hello, ", "Good morning, ", "Quick one: ", "Sorry, but ")
SIGN_OFFS = ("", "", "", " Thanks.", " Please help.", " Any news?", " It's urgent.", " Cheers.")
PROBLEMS = {
    "billing": (
        "I was charged twice for the {item}.",
        "my card was declined when paying for the {item}.",
        "the invoice for the {item} shows the wrong VAT.",
        "there is a ${amount} charge on my statement that I don't recognise.",
        "I need a receipt for the ${amount} I paid.",
        "you took ${amount} more than the price at checkout.",
        "the payment for my {item} has been pending since {day}.",
        "can you put my company's name on the invoice?",
    ),
    "shipping": (
        "my {item} still hasn't arrived.",
        "the tracking page has not changed since {day}.",
        "the courier left my {item} at the wrong house.",
        "can you deliver the {item} to my office instead?",
        "the parcel is marked as delivered but I have nothing.",
        "when will order {order} be dispatched?",
        "I missed the driver and need a new delivery slot.",
        "order {order} is stuck in customs.",
    ),
    "returns": (
        "I'd like to send the {item} back.",
        "I changed my mind about the {item} and want a refund.",
        "can I exchange the {item} for another colour?",
        "I need a return label for order {order}.",
        "the {item} was a gift and I already own one.",
        "I posted the {item} back and have no refund yet.",
        "is it too late to return the {item}?",
        "the {item} is too big, can I swap it?",
    ),
    "account": (
        "I forgot my password.",
        "I have been locked out since {day}.",
        "the sign-in code never reaches my phone.",
        "how do I change the email address on my profile?",
        "please delete my profile and all my data.",
        "someone else logged in as me.",
        "the password reset link has expired.",
        "I can't log in to see order {order}.",
    ),
    "repairs": (
        "my {item} has been broken since {day}.",
        "a part came off the {item} after a month.",
        "is a cracked {item} covered by the warranty?",
        "the {item} makes a rattling noise.",
        "can somebody fix my {item}?",
        "I need a spare part for the {item}.",
        "the {item} stopped working after {amount} days.",
        "how do I make a warranty claim for my {item}?",
    ),
    "sales": (
        "do you give a discount on {amount} units of the {item}?",
        "when will the {item} be back in stock?",
        "which {item} would you recommend under ${amount}?",
        "does the {item} come in black?",
        "I'd like a quote for a bulk purchase.",
        "will the {item} be on offer soon?",
        "I'm thinking of buying the {item}, how heavy is it?",
        "do you match other shops' prices on the {item}?",
    ),
}


def generate(count: int, rng: random.Random) -> list[tuple[str, str]]:
    """`count` different (message, team) pairs, with the teams equally common."""
    teams = list(PROBLEMS)
    messages: dict[str, str] = {}
    while len(messages) < count:
        team = teams[len(messages) % len(teams)]
        problem = rng.choice(PROBLEMS[team]).format(
            item=rng.choice(ITEMS),
            day=rng.choice(DAYS),
            amount=rng.randrange(10, 200),
            order=rng.randrange(10_000, 100_000),
        )
        text = rng.choice(OPENINGS) + problem + rng.choice(SIGN_OFFS)
        messages[text[0].upper() + text[1:]] = team
    return list(messages.items())
