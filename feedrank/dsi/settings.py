"""How an index is trained. The command reads its defaults here, so this must not import PyTorch."""

from dataclasses import dataclass

from feedrank.dsi.errors import DsiError

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_CANDIDATES = 100


@dataclass(frozen=True)
class TrainingSettings:
    alpha: float = 1.0
    top_k: int = 10
    seed: int = 0
    epochs: int = 10
    batch_size: int = 256
    learning_rate: float = 0.0005
    fine_tune: bool = False
    random_start: bool = False

    def __post_init__(self) -> None:
        for name, is_valid, allowed in (
            ("alpha", 0 < self.alpha <= 1, "above 0 and at most 1"),
            ("top_k", self.top_k >= 2, "2 or more"),
            ("seed", 0 <= self.seed < 2**63, "from 0 to 2^63 - 1"),
            ("epochs", self.epochs >= 0, "0 or more"),
            ("batch_size", self.batch_size >= 1, "1 or more"),
            ("learning_rate", 0 < self.learning_rate <= 1, "above 0 and at most 1"),
        ):
            if not is_valid:
                raise DsiError(f"{name.replace('_', '-')} must be {allowed}, not {getattr(self, name)}")
