"""Ask every model what it needs, and plan the pools from the answers."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from spillgate.catalog import RENDERER, Catalog, Declaration, built_in_of, declaration_of
from spillgate.host.machine import Gpu, Machine
from spillgate.host.plan import Description, EnginePlan, ModelPlan
from spillgate.launch import probe
from spillgate.launch.pools import on_card, overflow_of, plan_pools, template
from spillgate.settings import Settings
from spillgate.settings.sources import without_effect


@dataclass
class Survey:
    settings: Settings
    machine: Machine
    descriptions: dict[str, Description]  # in their order of claim on a GPU
    notes: list[str]  # for the operator, of what belongs to no running model

    @classmethod
    def take(cls, settings: Settings, machine: Machine) -> "Survey":
        offered = settings.if_room if machine.gpus else []
        models = [*offered, *settings.enabled]
        with ThreadPoolExecutor(len(models)) as threads:
            answers = threads.map(partial(describe, settings, machine), models)
            descriptions = dict(zip(models, answers, strict=True))
        taken = cls(settings, machine, descriptions, [*machine.problems, *without_effect(settings)])
        for model in offered:
            taken._keep_if_there_is_room(model)
        # A user's own class says only now that it reads.
        roles = {pool.declaration.role for pool in taken.plan().values()}
        if "read" in roles and "render" not in roles and RENDERER not in descriptions:
            taken.descriptions[RENDERER] = describe(settings, machine, RENDERER)
        return taken

    def plan(self) -> dict[str, ModelPlan]:
        return plan_pools(self.settings, self.machine, self.descriptions)

    def rule_out(self, engine: EnginePlan, problem: str, out_of_memory: bool = False) -> None:
        """Plan no more engines like this one, which could not fetch its weights or load."""
        about = self.descriptions[engine.model]
        if engine.gpu is None:
            about.problem = problem
            return
        about = about.on(engine.gpu)  # which cards of one kind share
        leaner = [offer for offer in about.offers if offer.setup.memory_mb < engine.gpu_least_mb]
        if out_of_memory and leaner:
            about.gpu_offers, about.failure = leaner, "a larger set-up ran out of memory"
        else:
            about.gpu_obstacle = about.failure = f"it failed on GPU {engine.gpu.index}: {problem}"

    def _keep_if_there_is_room(self, model: str) -> None:
        """A model that nobody asked for is on only where it pushes no other off the card."""
        with_it, descriptions = self.plan(), self.descriptions
        self.descriptions = {name: about for name, about in descriptions.items() if name != model}
        pushed = [name for name, pool in self.plan().items() if pool.on_gpu > with_it[name].on_gpu]
        if with_it[model].on_gpu and not pushed:
            self.descriptions = descriptions
        elif with_it[model].on_gpu:
            self.notes.append(
                f"{model} is off, since it would push {' and '.join(pushed)} off the GPU. "
                "To run it, name it first in --models."
            )
        elif not descriptions[model].problem and with_it[model].problem:
            self.notes.append(f"{model} is off: {with_it[model].problem}")


def survey(settings: Settings, machine: Machine) -> dict[str, ModelPlan]:
    return Survey.take(settings, machine).plan()


def catalog_of(settings: Settings, names: Iterable[str]) -> Catalog:
    """With no server running. Of these models, only a user's own classes need asking."""

    def declared(name: str) -> Declaration:
        answer, path = None, settings.class_of(name)
        if not built_in_of(path):
            answer = probe.describe(template(settings, Machine(1, 0), name)).declaration
        return declaration_of(name, path, answer)

    with ThreadPoolExecutor() as threads:
        return Catalog(zip(names := list(names), threads.map(declared, names), strict=True))


def describe(settings: Settings, machine: Machine, model: str) -> Description:
    """The model is asked once for each kind of card."""
    pool, primary = settings.pool(model), template(settings, machine, model)
    about = probe.describe(primary)
    if about.problem:
        return about
    if primary.gpu and about.gpu_memory_mb:
        kinds = {_kind(primary.gpu): about}
        for gpu in machine.gpus:
            if _kind(gpu) not in kinds:
                other = kinds[_kind(gpu)] = probe.describe(on_card(primary, gpu))
                other.gpu_obstacle = other.problem or other.gpu_obstacle
            if kinds[_kind(gpu)] is not about:
                about.on_other_cards[gpu.index] = kinds[_kind(gpu)]
    if pool.overflow.class_path:
        size = probe.describe(overflow_of(primary, pool, {})).memory_mb
        for each in (about, *about.on_other_cards.values()):
            each.overflow_memory_mb = size
            each.gpu_offers = [replace(offer, overflow_memory_mb=size) for offer in each.gpu_offers]
    return about


def _kind(gpu: Gpu) -> object:
    return gpu.name, gpu.total_mb, gpu.capability
