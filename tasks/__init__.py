"""lm-eval's task files, and under each installed task's name the class that they point to."""


def __getattr__(name: str) -> type:
    from harness_ext.core.registry import installed_tasks

    if name not in (tasks := installed_tasks()):
        raise AttributeError(f"No installed benchmark has a task {name}.")
    from harness_ext.harness.task import BenchmarkTask

    kind, declared = tasks[name]
    return type(
        name, (BenchmarkTask,), {"kind": kind, "declared": declared, "VERSION": kind.version}
    )
