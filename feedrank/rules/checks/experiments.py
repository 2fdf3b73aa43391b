"""Keys of one experiment that do not go together."""

from collections.abc import Iterator

from feedrank.rules.model.layers import RulesFile
from feedrank.rules.problems import Finding

_ROUNDING = 1e-9


def experiment_mistakes(file: RulesFile) -> Iterator[Finding]:
    for index, experiment in enumerate(file.experiments):
        path = "experiments", index
        if not experiment.variants:
            if experiment.share is None:
                yield Finding((*path, "share"), "share is missing", "add share: with its value, or variants")
            continue
        for key, name in (("share", "share"), ("set", "changes")):
            if name in experiment.model_fields_set:
                cause = f"an experiment with variants has no {key} of its own"
                yield Finding((*path, key), cause, f"give each variant its {key}", on_key=True)
        if (total := sum(variant.share for variant in experiment.variants)) > 1 + _ROUNDING:
            yield Finding(
                (*path, "variants"), f"the shares add up to {total * 100:g}%", "lower them to 100% in all"
            )
