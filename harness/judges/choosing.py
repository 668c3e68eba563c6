"""From the names that --judge or --model gives, and their settings, to a judge."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.options import Options, is_taken
from harness.judges.interface import Judge, Panel
from harness.judges.local_judge import LOCAL_JUDGE, LocalJudge
from harness.judges.model_judge import ModelJudge, PreferenceJudge
from harness.models.budget import Budget, MaxCost
from harness.models.names import API, LOCAL, SERVER_SETTINGS
from harness.models.registry import resolve
from harness.store.studies import Study
from harness.store.votes import Ballots
from harness.store.workspace import Workspace


def load_judge(
    typed: str,
    options: Mapping[str, Any],
    base_url: str | None,
    prompt: str | None = None,
    budget: Budget | None = None,
) -> Judge:
    """In a panel, a setting goes to each judge that has it. `N.KEY` is for the Nth judge alone."""
    names, budget = member_names(typed), budget or Budget()
    if len(names) == 1:
        chosen = Options(options)
        judge = _load(names[0], chosen, base_url, prompt, budget)
        chosen.refuse_unknown()
        return judge
    members, taken = [], set()
    _refuse_unclear_server(names, {**options, **({"base_url": base_url} if base_url else {})})
    for number, name in enumerate(names, 1):
        mine = {key.removeprefix(f"{number}."): key for key in options if key.startswith(f"{number}.")}
        keys = {key: key for key in options} | mine
        chosen = Options({short: options[key] for short, key in keys.items()})
        is_here = is_local_judge(name) or name.startswith(f"{LOCAL}:") or Path(name).is_dir()
        url = chosen.get("base_url", str, None if is_here else base_url)
        own_prompt = chosen.get("prompt", str, None if is_local_judge(name) else prompt)
        members.append(_load(name, chosen, url, own_prompt, budget))
        taken |= {key for short, key in keys.items() if is_taken(chosen, short)}
    if unknown := sorted(options.keys() - taken):
        hint = '. In `annotate judge`, leave out "judge."' if unknown[0].startswith("judge.") else ""
        raise InputError(f"--set {unknown[0]}: no judge of the panel has this setting{hint}")
    return Panel(members)


def named_study(store: Workspace, words: Sequence[str]) -> Study | None:
    """The preference study that the arguments of `annotate judge` name, unless a run has that name too."""
    if len(words) > 1 or any(words[0] in (run.id, run.name) for run in store.runs()):
        return None
    return next((each for each in Ballots(store).studies() if each.matches and words[0] in (each.id, each.name)), None)


def load_preference_judge(
    study: Study, typed: str, options: Mapping[str, Any], base_url: str | None, prompt: str | None, max_cost: MaxCost
) -> PreferenceJudge:
    if len(member_names(typed)) > 1 or (is_local_judge(typed) and not base_url):
        raise InputError("a preference study takes one model at a time, and not the local judge")
    chosen = Options(options)
    judge = PreferenceJudge(study, typed, chosen, base_url, prompt, Budget(max_cost))
    chosen.refuse_unknown()
    return judge


def member_names(typed: str) -> list[str]:
    """The judges between commas. A folder or a file keeps the commas in its name."""
    return [typed] if Path(typed).exists() else [name.strip() for name in typed.split(",")]


def is_local_judge(name: str) -> bool:
    """A checkpoint in a folder named `local` is meant before the built-in judge."""
    return name == LOCAL_JUDGE and not Path(name, "config.json").is_file()


def _refuse_unclear_server(names: Sequence[str], options: Mapping[str, Any]) -> None:
    """An address or a key for all judges might be meant only for those that name no provider."""
    for key in options.keys() & set(SERVER_SETTINGS):
        sharing = [
            name for at, name in enumerate(names, 1) if f"{at}.{key}" not in options and not is_local_judge(name)
        ]
        parsed = [resolve(name, options.get("base_url")) for name in sharing]
        if any(each.needs_url for each in parsed) and any(each.prefix != API for each in parsed):
            raise InputError(
                f"the judges have different providers, so one {key} cannot be for all. Give it to each judge that "
                f"needs it, by its number, as in --set 2.{key}=VALUE"
            )


def _load(name: str, options: Options, base_url: str | None, prompt: str | None, budget: Budget) -> Judge:
    """With an address, `local` is the name of a model on that server."""
    if base_url or not is_local_judge(name):
        return ModelJudge(name, options, base_url, prompt, budget)
    if prompt:
        raise InputError("the local judge has a fixed question, for which its threshold was set, and takes no prompt")
    return LocalJudge(options)
