"""Where state is kept and for how long, by FEEDRANK_* variable."""

from typing import Self

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator

from feedrank.connecting.variables import Variables
from feedrank.state.redis import RedisStore
from feedrank.state.redis.address import Login, RedisAddress, Tls, read_address
from feedrank.state.users.retention import DAY, Retention

_LONGEST = 3650 * DAY


class StoreSettings(Variables):
    """Lifetimes are in seconds."""

    redis_url: SecretStr = SecretStr("redis://localhost:6379/0")
    redis_username: str | None = None
    redis_password: SecretStr | None = None
    redis_sentinel_username: str | None = None
    redis_sentinel_password: SecretStr | None = None
    redis_ca_file: FilePath | None = None
    redis_cert_file: FilePath | None = None
    redis_key_file: FilePath | None = None
    namespace: str = Field(default="feedrank", pattern=r"^[A-Za-z0-9._-]+$", max_length=100)
    history_lifetime: int = Field(default=Retention.history, ge=1, le=_LONGEST)
    session_lifetime: int = Field(default=Retention.session, ge=1, le=_LONGEST)
    slate_lifetime: int = Field(default=Retention.slate, ge=1, le=_LONGEST)
    history_scale: float = Field(default=Retention.scale, gt=0, le=100)
    cache_mb: int = Field(default=1024, ge=1)

    @field_validator("redis_url")
    @classmethod
    def _check_url(cls, url: SecretStr) -> SecretStr:
        read_address(url.get_secret_value())
        return url

    @model_validator(mode="after")
    def _check_store(self) -> Self:
        if not self.redis_address.tls and (self.redis_ca_file or self.redis_cert_file):
            raise ValueError("a certificate is set for Redis, but its URL does not start with rediss")
        if self.redis_key_file and not self.redis_cert_file:
            raise ValueError("FEEDRANK_REDIS_KEY_FILE needs FEEDRANK_REDIS_CERT_FILE")
        # The history lists a user's other keys, so erasure would miss any that outlived it.
        if self.history_lifetime < max(self.session_lifetime, self.slate_lifetime):
            raise ValueError("FEEDRANK_HISTORY_LIFETIME is shorter than the session's or the slate's")
        return self

    @property
    def redis_address(self) -> RedisAddress:
        address = read_address(self.redis_url.get_secret_value())
        return address._replace(
            login=Login(
                address.login.username or self.redis_username, address.login.password or self.redis_password
            ),
            sentinel_login=Login(self.redis_sentinel_username, self.redis_sentinel_password),
            tls=address.tls and Tls(self.redis_ca_file, self.redis_cert_file, self.redis_key_file),
        )

    @property
    def retention(self) -> Retention:
        return Retention(
            self.history_lifetime, self.session_lifetime, self.slate_lifetime, self.history_scale
        )

    def open_store(self) -> RedisStore:
        """Connects on first use, so a wrong address shows then, as `StoreUnavailable`."""
        return RedisStore(self.redis_address)
