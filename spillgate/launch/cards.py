"""Which models go on which card, in which set-up, and with what claim on its memory.

Models choose in order, each the best set-up that fits, and hold only the least that it needs.
What is then left is shared among those that can use more. One that fits nowhere holds nothing.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from spillgate.machine import Gpu
from spillgate.plan import Description, GpuOffer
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


def place(
    gpus: tuple[Gpu, ...], pools: Mapping[str, Pool], descriptions: Mapping[str, Description]
) -> dict[str, Placement]:
    # Where the card has no memory of its own, the CPU engines need their half.
    free = {gpu: gpu.free_mb // (1 + gpu.shares_memory) for gpu in gpus}
    placements = {}
    for model, about in descriptions.items():
        placements[model] = Placement() if about.problem else _place(pools[model], about, free)
        for claim in placements[model].claims:
            free[claim.gpu] -= claim.engines * claim.memory_mb
    for gpu, left in free.items():
        _share(left - SPARE_MB, [c for p in placements.values() for c in p.claims if c.gpu == gpu])
    return placements


def _place(pool: Pool, about: Description, free: Mapping[Gpu, int]) -> Placement:
    if pool.device == "cpu":
        return Placement()
    by_index = {gpu.index: gpu for gpu in free}
    if missing := [index for index in pool.gpus if index not in by_index]:
        return Placement(note=f"there is no GPU {missing[0]}. Check `gpus` against nvidia-smi.")
    if not free:
        remedy = ', or set device = "auto"' * (not about.needs_gpu)
        return Placement(note=f"no GPU is visible. Check nvidia-smi{remedy}.")
    wanted = [by_index[index] for index in dict.fromkeys(pool.gpus)] or list(free)
    able = [gpu for gpu in wanted if not about.on(gpu).obstacle]
    if not able or (pool.gpus and able != wanted):
        return Placement(note=next(filter(None, (about.on(gpu).obstacle for gpu in wanted))))
    engines = pool.engines or 1

    def rank(gpu: Gpu) -> tuple[bool, int, int]:
        """Whether nothing fits, the number of the first set-up that does, and the lack of room."""
        sizes = [offer.setup.memory_mb * engines for offer in about.on(gpu).offers]
        first = next((n for n, size in enumerate(sizes) if size <= free[gpu]), None)
        return first is None, len(sizes) - 1 if first is None else first, -free[gpu]

    chosen = able if pool.gpus else [min(able, key=rank)]
    # A page reads the same on each of a pool's cards, so the tightest chooses for them all.
    tightest = max(chosen, key=rank)
    too_tight, number, _ = rank(tightest)
    offers = {gpu: about.on(gpu).offers[: number + 1][-1] for gpu in chosen}
    claims = [Claim(gpu, offer, engines, offer.setup.memory_mb) for gpu, offer in offers.items()]
    setup, left = offers[tightest].setup, max(0, free[tightest])
    best = about.on(tightest).offers[0].setup.memory_mb * engines
    # An earlier place helps only if other models hold what it lacks.
    remedy = " Name it earlier in --models." * (
        left < tightest.free_mb // (1 + tightest.shares_memory)
    )
    if too_tight:
        needed = setup.memory_mb * engines
        text = f"it needs {needed} MB on a GPU, and {left} MB are left."
        if pool.device == "cuda" or pool.gpus:
            return Placement(claims, f"It is on the GPU as the settings ask, though {text}")
        return Placement(note=text + remedy * (needed <= tightest.free_mb))
    if not setup.left_out:
        return Placement(claims)
    cause = about.on(tightest).failure or f"{left} MB were left, where all of it needs {best}."
    text = f"To fit GPU {tightest.index} it leaves out {setup.left_out.rstrip('.')}: {cause}"
    better = about.on(tightest).offers[max(0, number - 1)].setup.memory_mb * engines
    return Placement(claims, text + remedy * (left < better <= tightest.free_mb))


def _share(left: int, claims: list[Claim]) -> None:
    """Equally, except that what one cannot use goes to the others."""
    engines = sum(claim.engines for claim in claims)
    for claim in sorted(claims, key=lambda c: c.offer.setup.most_mb - c.memory_mb):
        more = max(0, min(claim.offer.setup.most_mb - claim.memory_mb, left // engines))
        claim.memory_mb += more
        left -= more * claim.engines
        engines -= claim.engines
