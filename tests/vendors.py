"""Generated logs and vendors whose truth is known."""

from random import Random

import numpy as np

from instep import Chooser

REQUEST = [
    (0.55, ["request", "agree", "inform"]),
    (0.12, ["request", "agree", "failure"]),
    (0.18, ["request", "refuse"]),
    (0.15, ["request", "inform"]),
]
CONTRACT_NET = [
    (0.2, ["cfp", "refuse"]),
    (0.4, ["cfp", "propose", "reject-proposal"]),
    (0.32, ["cfp", "propose", "accept-proposal", "inform"]),
    (0.08, ["cfp", "propose", "accept-proposal", "failure"]),
]
CLIENTS = {"request", "cfp", "accept-proposal", "reject-proposal"}
PERFORMATIVES = sorted({p for _, path in REQUEST + CONTRACT_NET for p in path})


def message(conversation, sender, receiver, performative, content=None, time=None):
    fields = conversation, sender, receiver, performative, content, time
    names = "conversation_id", "sender", "receiver", "performative", "content", "time"
    return dict(zip(names, fields, strict=True))


def protocols(conversations, noise=0.0, seed=0):
    """FIPA's request and contract net. `noise` is the chance that a message goes wrong."""
    random = Random(seed)
    for number in range(conversations):
        protocol = random.choice([REQUEST, CONTRACT_NET])
        [(_, path)] = random.choices(protocol, [share for share, _ in protocol])
        client, vendor = f"client{random.randrange(5)}", f"vendor{random.randrange(20)}"
        job = f"{random.choice(['paint', 'ship', 'weld'])}(lot{random.randrange(10**6)})"
        bid = f"bid({job}, {random.randrange(10, 1000)})"
        contents = {"inform": f"done({job})", "failure": f"undone({job})"}
        contents |= dict.fromkeys(["propose", "accept-proposal", "reject-proposal"], bid)
        said = []
        for performative in path:
            parties = (client, vendor) if performative in CLIENTS else (vendor, client)
            said.append(
                message(f"c{number}", *parties, performative, contents.get(performative, job))
            )
            if random.random() < noise:
                _spoil(said, random)
        for turn, each in enumerate(said):
            yield each | {"time": 1.8e9 + 10 * number + turn}


def _spoil(said, random):
    match random.choice(["lose", "repeat", "swap", "stray", "rename", "garble"]):
        case "lose":
            said.pop()
        case "repeat":
            said.append(said[-1])
        case "swap":
            said[-2:] = said[-2:][::-1]
        case "stray":
            said.append(said[-1] | {"performative": "not-understood", "content": "what?"})
        case "rename":
            said[-1]["performative"] = random.choice(PERFORMATIVES)
        case "garble":
            said[-1]["content"] = f"junk{random.randrange(1000)}"


def five_vendors(jobs=20):
    """Each vendor gets `jobs` jobs, and errs in every second one. One more job is still open."""
    random, start = Random(0), 1.8e9
    names = ["steady", "slow", "greedy", "quiet", "choosy"]
    for number in range(jobs * len(names)):
        vendor, errs = names[number % len(names)], number // len(names) % 2
        job, price, now = {"item": f"lot{number}"}, random.randrange(50, 150), start + 600 * number
        took = random.uniform(20, 60) + 3000 * (errs and vendor == "slow")
        invoice = price + 25 * (errs and vendor == "greedy")
        steps = [
            ("cfp", job, 0),
            ("propose", job | {"price": price}, 2),
            ("accept-proposal", job, 3),
        ]
        steps.append(("inform", job | {"invoice": invoice}, 3 + round(took)))
        if errs and vendor == "choosy":
            steps[1:] = [("refuse", job, 2)]
        for performative, content, after in steps[: 3 if errs and vendor == "quiet" else 4]:
            parties = ("us", vendor) if performative in CLIENTS else (vendor, "us")
            yield message(f"c{number}", *parties, performative, content, now + after)
    yield message("last", "us", "steady", "request", {"item": "one more"}, now + 4000)


def forms(count, seed):
    """A form's fields are told in any order, with chatter between, and then read back."""
    random = Random(seed)
    for n in range(count):
        values = {field: random.randrange(10**6) for field in random.sample("abcde", 3)}
        for field, value in values.items():
            yield message(n, "user", "clerk", "tell", f"set({field}, {value})")
            yield from [message(n, "clerk", "user", "hm")] * random.randrange(3)
        for field in sorted(values):
            yield message(n, "clerk", "user", "confirm", f"set({field}, {values[field]})")


def regrets(before, after, seed, jobs):
    """Return the chooser's and a per-vendor Thompson sampler's. Chances are [vendor, kind]."""
    random, chooser = np.random.default_rng(seed), Chooser(seed=seed)
    names, beta, lost = (
        [f"v{k}" for k in range(len(before))],
        np.ones((2, len(before))),
        np.zeros(2),
    )
    for job in range(jobs):
        kind = random.integers(before.shape[1])
        chances, request = (
            (before, after)[2 * job >= jobs][:, kind],
            {"id": job, "kind": f"k{kind}"},
        )
        ours, theirs = (
            names.index(chooser.rank(request, names)[0].name),
            random.beta(*beta).argmax(),
        )
        chooser.report(names[ours], random.random() < chances[ours], request)
        beta[int(random.random() >= chances[theirs]), theirs] += 1
        lost += chances.max() - chances[[ours, theirs]]
    return lost
