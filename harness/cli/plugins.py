from harness.cli.common import Output
from harness.cli.terminal import table


def command() -> Output:
    """List the available tasks and the installed plugins.

    A plugin is a task, a model, a metric, a selector, an augmenter or an objective that comes from another package. A
    plugin that fails to load is marked as broken, and the others still work.

    Example:
      harness plugins
    """
    from harness.core.errors import InputError
    from harness.core.interfaces import AnyTask, Metric, Model
    from harness.core.plugins import find_plugin, installed, shipped_tasks
    from harness.metrics.scorer import Scorer
    from harness.runner.examples import Selector
    from harness.training.augmenting import Augmenter
    from harness.training.objective import Objective

    bases: dict[str, list[type]] = {"task": [AnyTask], "model": [Model], "metric": [Metric, Scorer]}
    bases |= {"selector": [Selector], "augmenter": [Augmenter], "objective": [Objective]}
    found = [("task", name, str(path), "built in") for name, path in shipped_tasks().items()]
    found += [(kind, name, name, point.value) for kind in bases for name, point in installed(kind).items()]
    plugins, broken = [], []
    for kind, name, where, origin in found:
        try:
            find_plugin(kind, where, *bases[kind])
            plugins.append({"kind": kind, "name": name, "from": origin, "state": "ok"})
        except InputError as error:
            plugins.append({"kind": kind, "name": name, "from": origin, "state": "broken"})
            broken.append(str(error))
    text = table([list(plugins[0]), *(list(plugin.values()) for plugin in plugins)])
    return Output({"plugins": plugins, "warnings": broken}, text)
