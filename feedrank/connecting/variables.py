"""Settings by keyword, or by FEEDRANK_* variable."""

from pydantic_settings import BaseSettings, SettingsConfigDict


class Variables(BaseSettings):
    """The base of all settings. An error never quotes a value, which may be a secret."""

    model_config = SettingsConfigDict(
        env_prefix="FEEDRANK_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )
