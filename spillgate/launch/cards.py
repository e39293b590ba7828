"""Which models go on which card, in which set-up, and with what claim on its memory.

Models choose in order, each the best set-up that fits, and hold only the least that it needs.
What is then left is shared among those that can use more. One that fits nowhere holds nothing.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from spillgate.host.machine import Gpu
from spillgate.host.plan import Description, GpuOffer
from spillgate.settings import Pool

SPARE_MB = 256  # left for a desktop, when the rest is shared out


@dataclass
class Claim:
    """For each of a pool's `engines` on one card."""

    gpu: Gpu
    offer: GpuOffer
    engines: int
    memory_mb: int


@dataclass
class Placement:
    claims: list[Claim] = field(default_factory=list)
    note: str | None = None  # why there are none, or what they lack


@dataclass(eq=False)
class _Card:
    gpu: Gpu
    claims: list[Claim] = field(default_factory=list)

    @property
    def room_mb(self) -> int:
        """Where the card has no memory of its own, the CPU engines need their half."""
        return self.gpu.free_mb // (1 + self.gpu.shares_memory)

    @property
    def left_mb(self) -> int:
        return max(0, self.room_mb - sum(c.engines * c.memory_mb for c in self.claims))


def place(
    gpus: tuple[Gpu, ...], pools: Mapping[str, Pool], descriptions: Mapping[str, Description]
) -> dict[str, Placement]:
    """`pools` are in their order of claim."""
    cards = {gpu.index: _Card(gpu) for gpu in gpus}
    placements = {}
    for model, pool in pools.items():
        about = descriptions[model]
        able, why_not = ([], None) if about.problem else _able(pool, about, cards)
        placements[model] = _fit(pool, about, able) if able else Placement(note=why_not)
        for claim in placements[model].claims:
            cards[claim.gpu.index].claims.append(claim)
    for card in cards.values():
        _share(card.left_mb - SPARE_MB, card.claims)
    return placements


def _able(
    pool: Pool, about: Description, cards: Mapping[int, _Card]
) -> tuple[list[_Card], str | None]:
    """The cards that a pool may use and its runtime can drive; or none, and the reason."""
    if pool.device == "cpu":
        return [], None
    if missing := [index for index in pool.gpus if index not in cards]:
        return [], f"there is no GPU {missing[0]}. Check `gpus` against nvidia-smi."
    if not cards:
        remedy = ', or set device = "auto"' * (not about.needs_gpu)
        return [], f"no GPU is visible. Check nvidia-smi{remedy}."
    wanted = [cards[index] for index in dict.fromkeys(pool.gpus or cards)]
    able = [card for card in wanted if not about.on(card.gpu).obstacle]
    if able and (able == wanted or not pool.gpus):
        return able, None
    return [], next(filter(None, (about.on(card.gpu).obstacle for card in wanted)))


def _fit(pool: Pool, about: Description, cards: list[_Card]) -> Placement:
    engines = pool.engines or 1

    def sizes(card: _Card) -> list[int]:
        return [offer.setup.memory_mb * engines for offer in about.on(card.gpu).offers]

    def first_fit(card: _Card) -> float:
        return next((n for n, size in enumerate(sizes(card)) if size <= card.left_mb), math.inf)

    if not pool.gpus:  # the best set-up, then the fewest neighbours, then the most room
        fitting = [card for card in cards if first_fit(card) < math.inf]
        best = min(fitting, key=lambda c: (first_fit(c), len(c.claims), -c.left_mb), default=None)
        cards = [best or max(cards, key=lambda card: card.left_mb)]
    # A page reads the same on each of a pool's cards, so the tightest chooses for them all.
    card = max(cards, key=first_fit)
    claims = []
    for each in cards:
        offers = about.on(each.gpu).offers
        offer = offers[int(min(first_fit(card), len(offers) - 1))]
        claims.append(Claim(each.gpu, offer, engines, offer.setup.memory_mb))
    setup, left = claims[cards.index(card)].offer.setup, card.left_mb
    earlier = " Name it earlier in --models." * any(left < n <= card.room_mb for n in sizes(card))
    if first_fit(card) == math.inf:
        text = f"it needs {setup.memory_mb * engines} MB on a GPU, and {left} MB are left."
        if pool.device == "cuda" or pool.gpus:
            return Placement(claims, f"It is on the GPU as the settings ask, though {text}")
        return Placement(note=text + earlier)
    if not setup.left_out:
        return Placement(claims)
    tight = f"{left} MB were left and all of it needs {sizes(card)[0]}"
    cause, lacks = about.on(card.gpu).failure or tight, setup.left_out.rstrip(".")
    text = f"To fit GPU {card.gpu.index}, where {cause}, it leaves out {lacks}."
    return Placement(claims, text + earlier)


def _share(left: int, claims: list[Claim]) -> None:
    """Equally, except that what one cannot use goes to the others."""
    engines = sum(claim.engines for claim in claims)
    for claim in sorted(claims, key=lambda c: c.offer.setup.most_mb - c.memory_mb):
        more = max(0, min(claim.offer.setup.most_mb - claim.memory_mb, left // engines))
        claim.memory_mb += more
        left -= more * claim.engines
        engines -= claim.engines
