"""This machine's cache, sandbox and environments, and the executor that runs on them."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from tvm_repro.environments.provider import Environments
from tvm_repro.progress import Progress
from tvm_repro.runs.local import LocalExecutor
from tvm_repro.runs.pool import Pool
from tvm_repro.runs.records import Records
from tvm_repro.runs.warm import open_keepers
from tvm_repro.sandbox.choice import first_available
from tvm_repro.sandbox.protocol import Sandbox
from tvm_repro.settings import Settings
from tvm_repro.store.cache import Cache
from tvm_repro.store.results import Results

RESULTS = "results.sqlite"


@dataclass(frozen=True)
class Machine:
    """What one command, or one worker for it, has open."""

    cache: Cache
    sandbox: Sandbox
    environments: Environments
    records: Records
    executor: LocalExecutor


@contextmanager
def open_machine(settings: Settings, progress: Progress, sandboxes: tuple[str, ...]) -> Iterator[Machine]:
    """With the first of the sandboxes that works."""
    with ExitStack() as stack:
        cache = stack.enter_context(closing(Cache(settings.cache)))
        cache.sweep()
        sandbox = first_available(sandboxes, settings.base_image, cache, progress)
        records = Records(stack.enter_context(closing(Results(cache.root / RESULTS))), sandbox)
        environments = Environments(settings, cache, sandbox, progress)
        pool = Pool(sandbox, cache, settings.jobs, open_keepers(settings, cache, sandbox))
        executor = LocalExecutor(environments, pool, records, settings.jobs)
        stack.callback(executor.close)
        yield Machine(cache, sandbox, environments, records, executor)
        if cache.grew:
            cache.prune(settings.cache_size)
