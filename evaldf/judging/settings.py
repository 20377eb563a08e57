"""The settings of a judge's calls, as a file, the environment and flags give them in turn."""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Self, TypedDict, TypeVar

import pydantic
from pydantic import Field

from evaldf.errors import InputError, warn
from evaldf.files.json_files import encoded
from evaldf.llm import Endpoint
from evaldf.llm.params import checked

Name = Annotated[str, pydantic.StringConstraints(strip_whitespace=True, min_length=1)]


class ServerSettings(TypedDict):
    """The fields of `CallSettings` that say which server is called, and with what key."""

    url: str
    api_key: str | None


class CallSettings(pydantic.BaseModel):
    """Where a judge is called, and how. A runner adds the fields of its protocol."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    temperature: float = Field(default=0, ge=0)
    max_tokens: int = Field(default=4096, ge=1)
    """The most output tokens of one reply."""
    params: dict[Name, Any] = Field(default_factory=dict)
    """Other fields of every request, or these in place of ours. `None` leaves one out."""
    max_asks: int = Field(default=3, ge=1)
    """The most replies to pay for, while none can be used."""
    url: str | None = Field(default=None, repr=False)
    """An OpenAI-compatible server. By default `JUDGE_API_URL`, or else OpenAI."""
    api_key: str | None = Field(default=None, repr=False, exclude=True)
    concurrency: int = Field(default=4, ge=1)
    batch: bool = False
    poll_seconds: float = Field(default=30, ge=0)
    max_polls: int = Field(default=480, ge=1)

    def __init__(self, /, **values: Any) -> None:
        plain = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in values.items()}
        try:
            super().__init__(**plain)
        except pydantic.ValidationError as error:
            faults = (f"`{each['loc'][0]}`: {each['msg']}" for each in error.errors())
            raise InputError(f"{'; '.join(dict.fromkeys(faults))}.") from None

    def __hash__(self) -> int:
        return hash(tuple(value for name, value in self if name != "params"))

    @classmethod
    def _from_file(cls, path: object, values: Mapping[str, Any], keys: Mapping[Any, str]) -> Self:
        """A fault is named by the file's key for the field."""
        try:
            return cls(**values)
        except InputError as error:
            message = re.sub(r"`(\w+)`", lambda name: f"`{keys.get(name[1], name[1])}`", str(error))
            raise InputError(f"{path}: {message}") from None

    def replace(self, **changes: Any) -> Self:
        """A copy with other values. `None` leaves a field as it is, and `params` are added to.

        The key does not follow `url` to another server, unless it is given again.
        """
        changed = {name: value for name, value in changes.items() if value is not None}
        if isinstance(changed.get("params"), Mapping):
            changed["params"] = {**self.params, **changed["params"]}
        if "url" in changed and "api_key" not in changed and (self.url or self.api_key):
            changed["api_key"] = self._key_for(changed["url"])
        return type(self)(**{**dict(self), **changed})

    def endpoint(self) -> Endpoint:
        """The server to call, with whatever these settings leave to the environment."""
        return Endpoint.from_env("JUDGE", url=self.url, api_key=self.api_key)

    def server_settings(self) -> ServerSettings:
        """The keywords of `run` that resume a run at this config's server, with this key."""
        return {"url": self.url or "", "api_key": self.api_key}

    def _key_for(self, url: str) -> str | None:
        """A blank also holds back an environment's key that has no address of its own."""
        with suppress(InputError):
            own, other = self.endpoint(), Endpoint.from_env("JUDGE", url=url, api_key="")
            if own.is_at(other.url):
                return own.api_key or ""
        return "" if self.url else None

    @pydantic.field_validator("params")
    @classmethod
    def _sendable(cls, given: dict[str, Any]) -> dict[str, Any]:
        return checked(given)


_Settings = TypeVar("_Settings", bound=CallSettings)


def key_check(salt: str, endpoint: Endpoint) -> str:
    """A short digest of a key, with the address that gets it."""
    return hashlib.sha256(encoded([salt, endpoint.address, endpoint.api_key])).hexdigest()[:6]


def guarding_keys(settings: _Settings, salt: str, check: str | None, path: object) -> _Settings:
    """For settings whose address came from a stored run at `path`, and not from the user.

    A variable's key that names no server may be another's by now. It goes to the stored address
    only if the run's `key_check` shows that it went there before, or the run is too old to have
    one: that one must still resume as it did.
    """
    endpoint, without = settings.endpoint(), settings.replace(api_key=settings.api_key or "")
    if endpoint == without.endpoint() or check in (None, key_check(salt, endpoint)):
        return settings
    warn(
        f"{path}: nothing shows that {endpoint.key_variable} is for {endpoint.address}, "
        f"so it is not sent. If it is, add --url {endpoint.address}"
    )
    return without
