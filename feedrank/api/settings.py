"""What an operator can set, by flag or by FEEDRANK_* variable."""

import re
from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from feedrank.state.settings import StoreSettings

TOKEN_VARIABLE = "FEEDRANK_SERVE_TOKEN"


class ServeSettings(StoreSettings):
    """The address is not here, since Kubernetes sets FEEDRANK_PORT to a URL for a service of that name."""

    rules: Path | None = None
    mapping: Path | None = None
    serve_token: SecretStr | None = None
    processes: int = Field(default=1, ge=1, le=256)
    max_batch: int = Field(default=256, ge=1)
    max_queue: int = Field(default=1024, ge=1)
    watchdog: float = Field(default=120, ge=1, le=86400)
    keep_sample: bool = True

    @field_validator("serve_token")
    @classmethod
    def _check_token(cls, token: SecretStr | None) -> SecretStr | None:
        if token is None:
            return None
        text = token.get_secret_value().strip()  # a secret's file often ends in a line break
        if not re.fullmatch(r"[!-~]{16,}", text):
            raise ValueError("expected 16 or more ASCII characters with no spaces; try openssl rand -hex 16")
        return SecretStr(text)

    @model_validator(mode="after")
    def _check_processes(self) -> Self:
        if self.processes > 1 and not self.uses_redis:
            raise ValueError("--processes needs --redis-url, or a takedown would reach only one process")
        return self

    @property
    def uses_redis(self) -> bool:
        return "redis_url" in self.model_fields_set
