"""Having a model judge runs."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.api.stored import NamedRuns, RunName
from harness.core.errors import HarnessError
from harness.core.progress import log
from harness.judgement.model_judge import Judge
from harness.models.names import API, BASELINE, LOCAL, ModelName
from harness.models.registry import resolve
from harness.runner.cautions import unclear_verdicts
from harness.runner.result import Judged, Result, with_extras
from harness.runner.scoring import changed_signatures
from harness.runner.settings import Settings
from harness.store.workspace import Workspace

_PREFIX = "judge."


def judge(
    runs: RunName | Iterable[RunName],
    model: str,
    *,
    prompt: str | Path | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    options: Mapping[str, Any] | None = None,
    workspace: str | Path | None = None,
) -> list[Judged]:
    """Have a model judge stored runs, as `harness annotate judge` does. Each run gains the score `judge`."""
    referee = Judge(model, options or {}, base_url, str(prompt) if prompt else None)
    named = NamedRuns.of(runs, workspace)
    with Workspace(named.folder) as store:
        results = [Result.load(store, run) for run in named.find(store)]
        judged = referee.judge(store, results, concurrency)
        for before in results:
            now = replace(before, scores=dict(store.scores(before.id)))
            for warning in (*changed_signatures(before, now), *unclear_verdicts(now)):
                log.warning("%s: %s", before.run.name, warning)
        return judged


def add_verdicts(store: Workspace, result: Result, referee: Judge, concurrency: int | None) -> Result:
    with _naming_the_judges_settings():
        [judged] = referee.judge(store, [result], concurrency)
    now = replace(result, scores=dict(store.scores(result.id)))
    warnings = list(dict.fromkeys([*result.extras.warnings, *changed_signatures(result, now)]))
    return with_extras(now, judged=judged, warnings=warnings)


def judge_from_options(name: str, options: Mapping[str, Any], base_url: str | None) -> tuple[dict[str, Any], Judge]:
    """The options that are not the judge's, and the judge that the `judge.KEY` options describe."""
    own = {key.removeprefix(_PREFIX): value for key, value in options.items() if key.startswith(_PREFIX)}
    others = {key: value for key, value in options.items() if not key.startswith(_PREFIX)}
    url, prompt = own.pop("base_url", base_url), own.pop("prompt", None)
    with _naming_the_judges_settings():
        return others, Judge(name, own, url, str(prompt) if prompt else None)


@contextmanager
def _naming_the_judges_settings() -> Iterator[None]:
    """A remedy must name `judge.KEY`: the bare key would change the model, and buy its answers again."""
    try:
        yield
    except HarnessError as error:
        message = str(error).replace("--shots", "--set shots=N").replace("--set ", f"--set {_PREFIX}")
        error.args = (message if message.startswith("the judge") else f"the judge: {message}",)
        raise


def beside_model(settings: Settings, name: str | None) -> tuple[Settings, Judge | None]:
    """The judge of `run --judge`, and the settings that are left for the model.

    One --base-url serves whichever of the two is asked through an API, or both.
    """
    if not name:
        return settings, None
    model_url = judge_url = settings.base_url
    if settings.base_url:
        model, referee = (ModelName.parse(typed, has_server=True) for typed in (settings.model, name))
        has_own_url = f"{_PREFIX}base_url" in settings.options
        judge_is_served = has_own_url or (referee.provider == API and not referee.guessed)
        if model.provider in (LOCAL, BASELINE):
            model_url = None
        elif model.guessed and judge_is_served:
            model_url = None
            _warn_local(settings.model)
        elif not judge_is_served:
            judge_url = None
            if referee.guessed:
                _warn_local(name)
    options, referee_model = judge_from_options(name, _for_both(settings, model_url, judge_url, name), judge_url)
    return replace(settings, base_url=model_url, options=options), referee_model


def _for_both(settings: Settings, model_url: str | None, judge_url: str | None, judge_name: str) -> dict[str, Any]:
    """The options, in which a judge on the model's own server has the model's key and provider by default."""
    options = dict(settings.options)
    if (
        model_url == judge_url
        and f"{_PREFIX}base_url" not in options
        and resolve(judge_name, judge_url).provider == API
    ):
        for key in options.keys() & {"api_key_env", "provider"}:
            options.setdefault(f"{_PREFIX}{key}", options[key])
    return options


def _warn_local(name: str) -> None:
    log.warning(
        "%s is loaded as a local model. Write openai:%s to ask the server at --base-url for it, or hf:%s to confirm",
        *[name] * 3,
    )
