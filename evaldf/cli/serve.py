"""`evaldf serve`."""

from pathlib import Path
from typing import Annotated

import typer

from evaldf.cli.cognibench import options


def command(
    host: Annotated[str, typer.Option(help="Any but loopback needs API_KEY.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    config: options.ConfigFile = None,
    output_dir: Annotated[
        str | None,
        typer.Option("--output-dir", "--out", help="Files go in its api/.  [default: data]"),
    ] = None,
    templates: Annotated[
        str | None, typer.Option(help="A folder of judging templates that requests may name.")
    ] = None,
    judge_model: options.JudgeModel = None,
    structuring_model: options.StructuringModel = None,
    url: options.Url = None,
    concurrency: options.Concurrency = None,
    max_body_bytes: Annotated[int, typer.Option(min=1, help="Beyond this, 413.")] = 1_000_000,
    max_queue: Annotated[int, typer.Option(min=1, help="Beyond this, 429.")] = 1000,
) -> None:
    """Grade answers to maths problems that are submitted over HTTP."""
    from evaldf.cognibench import Config
    from evaldf.llm.endpoint import environment
    from evaldf.web.api import serve

    settings = (Config.load(config) if config else Config()).replace(
        output_dir=output_dir,
        judge_model=judge_model,
        structuring_model=structuring_model,
        url=url,
        concurrency=concurrency,
    )
    serve(
        settings,
        Path(settings.output_dir, "api"),
        host=host,
        port=port,
        api_key=environment().get("API_KEY"),
        templates=templates,
        max_body_bytes=max_body_bytes,
        max_queue=max_queue,
    )
