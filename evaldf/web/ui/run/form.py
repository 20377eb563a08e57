"""The inputs of a new run: its server, and each stage's model and template."""

from contextlib import suppress

import streamlit as st
import yaml

from evaldf import cognibench
from evaldf.cognibench.config import Config
from evaldf.cognibench.ingestion import Ingested
from evaldf.cognibench.prompts import Stage, list_templates, read_template
from evaldf.errors import InputError
from evaldf.formats.credentials import without_credentials
from evaldf.llm import Endpoint
from evaldf.web.ui import show
from evaldf.web.ui.run.servers import AS_CONFIGURED, OTHER, PROVIDERS, Server
from evaldf.web.ui.workspace import Workspace

_MODEL_FIELDS: dict[Stage, str] = {"structuring": "structuring_model", "judging": "judge_model"}
_LIMITS = {"max_tokens": "Max tokens of a reply", "concurrency": "Calls at once"}


def choose_server() -> Server:
    """The provider and the key. A key from the environment never reaches the browser."""
    with st.container(horizontal=True):
        provider = st.selectbox(
            "Provider",
            [AS_CONFIGURED, *PROVIDERS, OTHER],
            key="provider",
            persist_state="session",
            help="“As configured” is what --config, the environment or .env names.",
        )
        address = ""
        if provider == OTHER:
            address = st.text_input(
                "Address",
                key="address",
                persist_state="session",
                placeholder="http://localhost:8000/v1",
            )
            _keep_key_home(address, f"api_key:{OTHER}")
        key = st.text_input(
            "API key",
            type="password",
            autocomplete="off",
            key=f"api_key:{provider}",  # So that one provider's key is not left for the next.
            persist_state="session",
            placeholder="From the environment, if blank",
            help="It stays in the server's memory, and is never written down.",
        )
    return Server(provider, address, key)


def choose_stage(stage: Stage, workspace: Workspace) -> dict[str, str]:
    """A stage's model and template, as fields of `Config`."""
    model_field, template_field = _MODEL_FIELDS[stage], f"{stage}_template"
    title = stage.capitalize()
    model = st.text_input(
        f"{title} model",
        getattr(workspace.config, model_field),
        key=model_field,
        persist_state="session",
    )
    offered = _templates(stage, workspace)
    name = st.selectbox(
        f"{title} template", list(offered), key=template_field, persist_state="session"
    )
    with st.expander("Preview the template"):
        try:
            show.preformatted(read_template(stage, offered[name]))
        except InputError as error:
            show.notice("error", str(error))
    return {model_field: model, template_field: offered[name]}


def choose_limits(config: Config) -> dict[str, int]:
    """The fields of `Config` that a resumed run may change too, where one is typed."""
    with st.container(horizontal=True):
        typed = {
            name: st.number_input(
                label,
                min_value=1,
                value=None,
                placeholder=f"{getattr(config, name)}, or a resumed run's own",
                key=name,
                persist_state="session",
            )
            for name, label in _LIMITS.items()
        }
    return {name: value for name, value in typed.items() if value}


def show_settings(config: Config, server: Server, ingested: Ingested | None) -> None:
    """What a run with these settings would do.

    Raises:
        InputError: A template cannot be used, or no task has an answer.
    """
    calls = None
    if ingested:
        plan = cognibench.estimate(ingested, config)
        calls = (
            f"{plan.structuring_calls:,} to structure and {plan.judging_calls:,} to judge, "
            f"with about {plan.input_tokens:,} input tokens"
        )
    show.facts(
        [
            ("Server", _server(config, server)),
            ("Models", describe_models(config)),
            ("Criteria", ", ".join(config.criteria)),
            ("Calls", calls),
            ("Output folder", config.output_dir),
        ]
    )
    with st.expander("All settings"):
        fields = without_credentials(config.model_dump(mode="json", exclude={"inputs"}))
        show.preformatted(yaml.safe_dump(fields, sort_keys=False, allow_unicode=True))


def describe_models(config: Config) -> str:
    """Which model does what."""
    return f"{config.structuring_model} structures, {config.judge_model} judges"


def _keep_key_home(address: str, field: str) -> None:
    """Clear a typed key when the address beside it becomes another server's."""
    state = st.session_state
    with suppress(InputError):  # What is no address gets no key either.
        server = Endpoint(address)
        home, key = state.get("key_home", (address, None))
        if key == state.get(field) and not server.is_at(home):
            state[field] = ""
        state["key_home"] = address, state.get(field)


def _server(config: Config, server: Server) -> str:
    try:
        endpoint = config.endpoint()
    except InputError as error:
        return f"{error} Or choose a provider above."
    return server.describe(endpoint)


def _templates(stage: Stage, workspace: Workspace) -> dict[str, str]:
    """What `Config` is given for each name on offer. The configured one is first."""
    built_in, configured = list_templates(stage), getattr(workspace.config, f"{stage}_template")
    offered = {configured: configured} | {name: name for name in built_in}
    for name, path in list_templates(stage, workspace.templates).items():
        if path != built_in.get(name):
            offered[str(path)] = str(path.absolute())
    return offered
