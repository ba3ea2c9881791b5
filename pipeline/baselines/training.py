"""Training every learner in every experiment. Test images are shown only to finished models."""

import sys
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from aspects_db.parallel import count_cores
from aspects_db.pipeline.baselines.examples import Examples, Learner, TrainingJob, Weights
from aspects_db.pipeline.baselines.experiments import STANDARD, Experiment
from aspects_db.pipeline.baselines.rows import ROWS
from aspects_db.pipeline.baselines.scores import Scores
from aspects_db.progress import Progress

_LABEL = "Training baselines"
_MOST_AT_ONCE = 4  # each training holds up to a copy of its features


@dataclass
class Outcome:
    """Of one row in one experiment. The lists have an item for each seed."""

    test: list[Scores] = field(default_factory=list)
    dev: list[dict[str, float]] = field(default_factory=list)  # by task; standard experiment only
    chosen: list[dict[str, float]] = field(default_factory=list)


@dataclass
class Trained:
    outcomes: dict[tuple[str, str], Outcome] = field(default_factory=dict)  # by row and experiment
    weights: dict[str, Weights] = field(default_factory=dict)  # standard, first seed; by learner


def train_rows(
    rows: list[str],
    learners: dict[str, Learner],
    inputs: dict[str, NDArray[Any]],
    experiments: list[Experiment],
    seeds: int,
    progress: Progress,
    alone: frozenset[str] = frozenset(),
) -> Trained:
    """`learners` and `inputs` are by learner's name. Those in `alone` get the whole machine."""
    trained, cancelled = Trained(), threading.Event()

    def rows_of(name: str, experiment: Experiment) -> list[str]:
        own = [row for row in rows if ROWS[row].learner == name]
        return [row for row in own if experiment.name == STANDARD or ROWS[row].zero_shot]

    def run(name: str, experiment: Experiment) -> None:
        train, dev, test = (
            Examples(labels, inputs[name])
            for labels in (experiment.train, experiment.dev, experiment.test)
        )
        learner = learners[name]
        for fitted in learner.fit(
            TrainingJob(experiment.name, train, dev, experiment.tasks, seeds, cancelled)
        ):
            on_test = learner.read(fitted.weights, test)
            for row in rows_of(name, experiment):
                outcome = trained.outcomes.setdefault((row, experiment.name), Outcome())
                outcome.test.append(on_test[row])
                outcome.chosen.append(fitted.chosen)
            if experiment.name == STANDARD:
                trained.weights.setdefault(name, fitted.weights)
                on_dev = learner.read(fitted.weights, dev)
                for row in rows_of(name, experiment):
                    by_task = {task: dev.judge(on_dev[row], [task]) for task in experiment.tasks}
                    trained.outcomes[row, STANDARD].dev.append(by_task)
            del fitted  # or it would fill memory while the next seed trains

    jobs = [(name, one) for name in learners for one in experiments if rows_of(name, one)]
    shared = [job for job in jobs if job[0] not in alone]
    progress(_LABEL, 0, len(jobs))
    with _workers() as pool:
        try:
            for done, future in enumerate(as_completed(pool.submit(run, *j) for j in shared), 1):
                future.result()
                progress(_LABEL, done, len(jobs))
        finally:
            cancelled.set()
    cancelled.clear()
    for done, job in enumerate((job for job in jobs if job[0] in alone), len(shared) + 1):
        run(*job)
        progress(_LABEL, done, len(jobs))
    return trained


@contextmanager
def _workers() -> Iterator[ThreadPoolExecutor]:
    """Trainings run side by side, each on its own share of the cores.

    On a CPU that is quicker than stacking their networks into one, which takes the same arithmetic
    and overflows the cache.

    Left alone, numpy, scipy, scikit-learn and torch each keep a busy thread on every core, and on
    a loaded machine those spend most of their time waiting for each other.
    """
    cores = count_cores()
    workers = min(cores, _MOST_AT_ONCE)
    share = cores // workers

    def limit_openmp() -> None:  # whose limit, unlike that of BLAS, belongs to a thread
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(share)
        threadpool_limits(share, "openmp")

    torch = sys.modules.get("torch")
    before = torch.get_num_threads() if torch else 0
    pool = ThreadPoolExecutor(workers, initializer=limit_openmp)
    with threadpool_limits(share, "blas"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # dev judges what the solver reached
        warnings.filterwarnings("ignore", "The number of unique classes")  # rare pairs are classes
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
            if torch:
                torch.set_num_threads(before)
