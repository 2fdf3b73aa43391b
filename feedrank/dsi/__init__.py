"""A differentiable search index that can learn diversity in training. It needs the `dsi` extra."""

import dataclasses

# The newest huggingface-hub that can be installed beside Faust imports this name, for annotations alone.
# Python 3.15 removed it, so transformers would fail to load.
vars(dataclasses).setdefault("_MISSING_TYPE", type(dataclasses.MISSING))
