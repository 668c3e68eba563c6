"""One run with its judge, checked and ready. `harness run` makes one, and a sweep makes many."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from harness.core.errors import HarnessError, InputError
from harness.core.interfaces import AnyTask, Task
from harness.core.money import Forecast
from harness.core.options import Options, untouched
from harness.core.plugins import load_any_task
from harness.judges import judging
from harness.judges.interface import Cases, Judge, JudgeEstimate
from harness.judges.judging import add_verdicts, beside_model, naming_the_judges_settings
from harness.local.checkpoints import Checkpoint
from harness.models.names import LOCAL, static_file
from harness.models.protocols import limits
from harness.models.registry import resolve
from harness.probes.interface import Probe
from harness.runs.estimate import DryRun, estimate, expected_outputs
from harness.runs.pipeline import OptionsCheck, generate_with_baselines, plan_baseline, plan_generation
from harness.runs.result import Result, RunStoppedError
from harness.runs.session import Session
from harness.runs.settings import Settings
from harness.store.answers import Answers
from harness.store.workspace import Workspace

_METHOD = "method"


class PlannedRun:
    """The constructor checks every setting, and buys nothing."""

    def __init__(
        self,
        settings: Settings,
        judge: str | None,
        session: Session,
        *,
        check_model: bool = True,
        check_options: OptionsCheck = Options.refuse_unknown,
    ) -> None:
        self.settings, self.judge = beside_model(settings, judge, session)
        self.setup, self.generation = plan_generation(
            self.settings, session, check_model=check_model, check_options=check_options
        )
        if self.judge:
            self.judge.signature(self.setup.dataset.language)  # It may refuse the language.
        if self.judge and check_model:
            with self.setup.session.store(self.settings.workspace) as store, naming_the_judges_settings():
                self.judge.check(store)

    def call(self, name: str | None) -> None:
        """With None, a stored run keeps its name."""
        self.settings = self.setup.settings = replace(self.settings, name=name)

    def carry_out(self) -> Result:
        """Raises RunStoppedError if the model or the judge cannot go on, or if the cap is reached."""
        result = generate_with_baselines(self.setup, self.generation)
        if result.complete:
            with self.setup.session.store(self.settings.workspace) as store:
                try:
                    if self.judge:
                        result = add_verdicts(store, result, self.judge, self.settings.concurrency)
                except InputError:
                    raise
                except HarnessError as error:
                    stored = replace(result, run=store.find_run(result.id), scores=dict(store.scores(result.id)))
                    raise RunStoppedError(str(error), stored) from error
                # Until here, a repeated --fresh resumes and does not ask again.
                Answers(store).close_take(result.run)
        return result

    def lacks_answers(self) -> bool:
        with self.setup.session.store(self.settings.workspace) as store:
            return any(each.to_send for each in self.generation.locate(store, self.settings.fresh)[1])

    def estimate(self) -> DryRun:
        with self.setup.session.store(self.settings.workspace) as store:
            found = estimate(store, self.generation, self.settings.fresh)
            if not self.judge:
                return found
            with naming_the_judges_settings():
                verdicts = self._verdicts_to_buy(store, self.judge, found.id)
        return replace(found, cost=Forecast.total([found.cost, verdicts.cost]), judge_requests=verdicts.to_buy)

    def _verdicts_to_buy(self, store: Workspace, judge: Judge, run_id: str) -> JudgeEstimate:
        """For the run's texts, and for those of the baseline that is judged beside it."""
        if (run := store.run(run_id)) and (stored := Result.load(store, run)).complete and stored.scores:
            return judging.estimate(judge, store, [stored])
        setup, generation = self.setup, self.generation
        outputs = [*expected_outputs(store, generation, self.settings.fresh)]
        plain = Settings(task=self.settings.task, samples=generation.plan.samples, workspace=self.settings.workspace)
        for name in setup.task.baselines[:1]:
            outputs += expected_outputs(store, plan_baseline(setup, name, setup.items, plain), fresh=False)
        longest = max(limits(generation.model, generation.plan.requests[0]), default=0)
        return judge.estimate(store, Cases.of(outputs, setup.dataset.language, longest))


@dataclass(frozen=True)
class PlannedProbe:
    """A probe buys nothing."""

    task: str
    carry_out: Callable[[], Result]


def plan_run(
    settings: Settings,
    judge: str | None,
    session: Session,
    *,
    check_model: bool = True,
    check_options: OptionsCheck = Options.refuse_unknown,
) -> PlannedRun | PlannedProbe:
    def load(own: Options) -> AnyTask:
        with settings.files.loading():
            return load_any_task(settings.task, own)

    options = settings.fresh_options()
    task = session.reuse("kind of task", repr((settings.task, settings.data, settings.read)), options, load)
    is_probed = isinstance(task, Probe)
    if is_probed and isinstance(task, Task):
        is_probed = _is_for_probing(options, settings)
        settings = replace(settings, options={key: value for key, value in settings.options.items() if key != _METHOD})
    if isinstance(task, Task) and not is_probed:
        return PlannedRun(settings, judge, session, check_model=check_model, check_options=check_options)
    from harness.runs.probing import plan_probe

    if judge:
        raise InputError(f"--judge does not apply to the probe {task.name}")
    return PlannedProbe(task.name, plan_probe(task, options, settings, check_options))  # type: ignore[arg-type]


def _is_for_probing(options: Options, settings: Settings) -> bool:
    """A task that is also a Probe puts its prompts to a model that writes, and reads the vectors of any other."""
    if (method := options.choice(_METHOD, ("auto", "probe", "prompt"), "auto")) != "auto":
        return method == "probe"
    if static_file(settings.model) and not settings.base_url:
        return True
    parsed = resolve(settings.model, settings.base_url)
    if parsed.provider != LOCAL:
        return False
    from harness.local.checkpoints import is_encoder

    revision = untouched(options).get("revision", str)
    return is_encoder(Checkpoint.find(parsed.name, revision).load("AutoConfig"))
