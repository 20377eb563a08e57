"""Write synthetic Mindcraft logs."""

import json


def write_log(path, *system_messages, score=None, started=None, bare=False):
    endings = [] if score is None else [f"Task ended with score : {score}"]
    turns = [{"role": "assistant", "content": f"Working in {path.parent.name}."}]
    turns += [{"role": "system", "content": text} for text in (*system_messages, *endings)]
    log = {"memory": "", "turns": turns, **({"taskStart": started} if started else {})}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(turns if bare else log))
    return path


def write_experiment(folder, scores, model=None, **settings):
    """`scores` maps a task to the score of each repeat. Andy logs it; Jill logs none."""
    for task, repeats in scores.items():
        for repeat, score in enumerate(repeats):
            write_log(folder / task / f"Andy_0_{repeat}.json", score=score)
            write_log(folder / task / f"Jill_0_{repeat}.json")
    if model:
        settings = {"exp_name": folder.name, "model": model, **settings}
        (folder / "results.txt").write_text(repr(settings))
    return folder


def write_definitions(path, **tasks):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(tasks))
    return path
