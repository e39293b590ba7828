"""One model's checks. Each adds a finding."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from spillgate import Client, SpillgateError
from spillgate.cli.findings import Finding, Grade
from spillgate.cli.summary import devices
from spillgate.cli.terminal import counted
from spillgate.cli.trials import peaks
from spillgate.cli.trials.agreement import difference
from spillgate.host.plan import ModelPlan
from spillgate.launch import probe
from spillgate.protocol.stats import EngineStats, Stats
from spillgate.result import Array, Result

SAMPLES_ON_CPU, SAMPLES_ON_GPU = 3, 8
BURST_SECONDS, BURST_JOBS = 10, (32, 256)  # how long the card should need, and the bounds
JOB_SECONDS = 600
LOADING_SECONDS = 600


class ModelTrial:
    def __init__(self, name: str, pool: ModelPlan) -> None:
        self.name, self.pool, self.engine = name, pool, pool.engines[0]
        self.findings: list[Finding] = []
        self.singles: list[Result] = []
        self._samples: list[dict[str, Array]] = []
        self._burst = ""  # how it went with overflow
        self._burst_jobs = 0

    def as_configured(self, client: Client, same_on_overflow: bool) -> None:
        """What the engines say of themselves, and then their work."""
        stats = client.stats()
        engines = [e for e in self._engines(stats) if e["tier"] == "primary"]
        if problem := next(filter(None, (engine["problem"] for engine in engines)), None):
            self._add("failure", "loading", problem)
            return
        self.about = probe.example(self.engine)
        self._describe(engines[0], stats["models"][self.name]["warning"])
        if self.about.problem:
            self._add("failure", "example", self.about.problem)
            return
        count = SAMPLES_ON_GPU if self.pool.on_gpu else SAMPLES_ON_CPU
        self._samples = [self._sample(n) for n in range(count)]
        cards = {engine.gpu.index for engine in self.pool.engines if engine.gpu}
        with peaks.watching([e["pid"] for e in engines if e["pid"]], cards) as peak:
            with self._failing("speed"):
                self._one_at_a_time(client)
            if self.singles and self.pool.on_gpu:
                with self._failing("batch"):
                    self._together(client)
        if lapse := self._lapse(client, engines):
            self.findings = [found for found in self.findings if found.subject != "batch"]
            self._add("failure", "batch" if self.pool.on_gpu else "engine", lapse)
            return
        self._memory(peak)
        if self.singles and self.pool.on_gpu and self.pool.engines[-1].tier == "overflow":
            with self._failing("burst"):
                self._burst_with_overflow(client, same_on_overflow)

    @property
    def needs_second_stack(self) -> bool:
        return bool(self._burst or (self.singles and self.pool.on_gpu and not self.about.needs_gpu))

    def without_overflow(self, client: Client, twin: str) -> None:
        """On a second stack, where the model `twin` is the same on a CPU, if it can run on one."""
        if not self.about.needs_gpu:
            with self._failing("GPU and CPU"):
                results = client.infer_many(twin, self._samples, timeout=JOB_SECONDS)
                self._compare("GPU and CPU", results, f"agree on {counted(len(results), 'job')}")
        if self._burst:
            with self._failing("burst"):
                client.infer_many(self.name, self._samples, timeout=JOB_SECONDS)  # as warm
                results, rate = self._timed_burst(client)
                text = f"{len(results)} jobs: {self._burst}; {rate:.1f} without it"
                self._compare("burst", results, text)

    def _describe(self, engine: EngineStats, warning: str | None) -> None:
        if self.about.versions:
            self._add("ok", "runtime", ", ".join(map(" ".join, self.about.versions.items())))
        where = devices((each.device, each.tier) for each in self.pool.engines)
        for device in dict.fromkeys(engine["networks"].values()):
            names = [name for name, at in engine["networks"].items() if at == device]
            where += f"; on {device}: {', '.join(names)}"
        self._add("ok", "device", where)
        if warning:
            # A leaner set-up after a full card is the plan at work, and no fault.
            failed = self.pool.failed_on_gpu and not self.pool.on_gpu
            self._add("failure" if failed else "warning", "loading", warning)
        if answer := engine["known_answer"]:
            self._add("ok", "known answer", answer)
        else:
            self._add("warning", "known answer", "it gives none, so only its running was checked")

    def _sample(self, number: int) -> dict[str, Array]:
        """The example, with its pictures shifted, so that results in the wrong order show."""
        sample = {}
        for name, (dtype, shape, values) in self.about.example.items():
            array = np.frombuffer(values, dtype).reshape(shape)
            is_picture = array.ndim == 3 and array.dtype == np.uint8
            sample[name] = np.roll(array, number, axis=1) if is_picture else array
        return sample

    def _one_at_a_time(self, client: Client) -> None:
        self.singles = [client.infer(self.name, one, timeout=JOB_SECONDS) for one in self._samples]
        self._seconds = statistics.median(result.running for result in self.singles)
        shapes = [array.shape for array in self._samples[0].values() if array.ndim == 3]
        size = f" of {shapes[0][1]}×{shapes[0][0]}" if shapes else ""
        self._add("ok", "speed", f"{self._seconds * 1000:.1f} ms for its example{size}")

    def _together(self, client: Client) -> None:
        results = client.infer_many(self.name, self._samples, timeout=JOB_SECONDS)
        ours = {engine.id for engine in self.pool.engines if engine.gpu}
        # The burst judges the results of overflow engines.
        results = [r if r.engine in ours else s for r, s in zip(results, self.singles, strict=True)]
        largest = max(map(int, client.stats()["models"][self.name]["batch_sizes"]))
        how = f", in batches of up to {largest}," * (largest > 1)
        self._compare("batch", results, f"{len(results)} jobs at once{how} equal single ones")

    def _lapse(self, client: Client, before: list[EngineStats]) -> str | None:
        """What the server's retries and halving have hidden from the results."""
        after = {engine["id"]: engine for engine in self._engines(client.stats())}
        for engine in before:
            if after[engine["id"]]["pid"] != engine["pid"]:
                return f"{engine['id']} died, or was replaced, during these jobs"
            if after[engine["id"]]["failed_batches"]:
                return f"{engine['id']} fails on batches, and does their jobs one by one"
        if moved := {result.engine for result in self.singles} - {e["id"] for e in before}:
            return f"its example did not fit on the GPU, and ran on {min(moved)}"
        return None

    def _memory(self, peak: peaks.Peaks) -> None:
        text, claim = f"{peak.host} MB an engine", self.engine.gpu_claim_mb
        if peak.gpu:
            text += f", and {peak.gpu} MB on the GPU"
        elif peak.cards:
            text += f"; the whole card held {peak.cards} MB"
        if claim:
            text += f" (it claims {claim})"
        self._add("warning" if claim and peak.gpu > claim else "ok", "peak memory", text)

    def _burst_with_overflow(self, client: Client, same_on_overflow: bool) -> None:
        fewest, most = BURST_JOBS
        self._burst_jobs = min(most, max(fewest, round(BURST_SECONDS / max(self._seconds, 1e-3))))
        self._timed_burst(client)  # which has the overflow engines load
        deadline = time.monotonic() + LOADING_SECONDS
        while time.monotonic() < deadline:
            engines = self._engines(client.stats())
            if all(engine["state"] != "loading" for engine in engines):
                break
            time.sleep(0.2)
        if problem := next(filter(None, (engine["problem"] for engine in engines)), None):
            self._add("failure", "overflow", problem)
            return
        results, rate = self._timed_burst(client)
        spare = {engine.id for engine in self.pool.engines if engine.tier == "overflow"}
        spilled = sum(result.engine in spare for result in results)
        self._burst = f"{rate:.1f} a second with overflow, which took {spilled}"
        if same_on_overflow and (found := self._difference(results)):
            self._add("failure", "overflow", f"the results differ: {found}")

    def _timed_burst(self, client: Client) -> tuple[list[Result], float]:
        """The results, and the jobs in a second."""
        jobs = [self._samples[n % len(self._samples)] for n in range(self._burst_jobs)]
        started = time.monotonic()
        results = client.infer_many(self.name, jobs, timeout=JOB_SECONDS)
        return results, len(jobs) / (time.monotonic() - started)

    def _compare(self, subject: str, results: list[Result], text: str) -> None:
        if found := self._difference(results):
            self._add("failure", subject, f"the results differ: {found}")
        else:
            self._add("ok", subject, text)

    def _difference(self, results: list[Result]) -> str | None:
        singles = self.singles
        found = (difference(singles[n % len(singles)], each) for n, each in enumerate(results))
        return next(filter(None, found), None)

    def _engines(self, stats: Stats) -> list[EngineStats]:
        return [engine for engine in stats["engines"] if engine["model"] == self.name]

    @contextmanager
    def _failing(self, subject: str) -> Iterator[None]:
        try:
            yield
        except SpillgateError as error:
            self._add("failure", subject, str(error))

    def _add(self, grade: Grade, subject: str, text: str) -> None:
        self.findings.append(Finding(grade, subject, text))
