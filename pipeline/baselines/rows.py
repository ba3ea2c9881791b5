"""The rows of the paper's Tables 4 and 5, ours after them, and which of them a run trains."""

import re
from typing import NamedTuple

from aspects_db.errors import BadInput
from aspects_db.pipeline.features import HISTOGRAM, check_features, has_text_side
from aspects_db.pipeline.features.names import find_trunk, require_models_extra
from aspects_db.spec.baselines import Baselines
from aspects_db.spec.table import did_you_mean


class Row(NamedTuple):
    title: str
    learner: str  # rows with the same learner are read-outs of one training
    zero_shot: bool
    paper: tuple[float | None, ...] = (None, None, None)  # on the paper's data, as METRICS

    @property
    def is_xresnet(self) -> bool:
        return self.learner.startswith("xresnet")

    @property
    def needs_torch(self) -> bool:
        return not self.learner.startswith(("statistical", "logistic"))

    @property
    def needs_text(self) -> bool:
        return self.learner.startswith("prompt")


ROWS = {
    "statistical": Row("statistical baseline", "statistical", True, (0.47, 0.5, 0.5)),
    "logistic_adj_noun": Row(
        "logistic regression (adj-noun)", "logistic_adj_noun", False, (0.64, 0.791, None)
    ),
    "logistic_noun_agnostic": Row(
        "logistic regression (noun-agnostic)", "logistic_noun_agnostic", True, (0.48, 0.753, 0.634)
    ),
    "logistic_noun_specific": Row(
        "logistic regression (noun-specific)", "logistic_noun_specific", False, (0.63, 0.797, None)
    ),
    "xresnet_adj": Row("XResNet (adj)", "xresnet_adjectives", True, (0.59, 0.755, 0.615)),
    "xresnet_adj_noun": Row("XResNet (adj-noun)", "xresnet_adjectives", False, (0.64, 0.788, None)),
    "xresnet_asp_pol": Row("XResNet (asp-pol)", "xresnet_sides", True, (0.54, 0.764, 0.605)),
    "xresnet_asp_pol_noun": Row(
        "XResNet (asp-pol-noun)", "xresnet_sides", False, (0.64, 0.797, None)
    ),
    "mlp_10": Row("concatenation + MLP (10)", "mlp_10", True, (0.48, 0.691, 0.651)),
    "mlp_500": Row("concatenation + MLP (500)", "mlp_500", True, (0.51, 0.714, 0.638)),
    "tensor_conditioning": Row(
        "Tensor Conditioning", "tensor_conditioning", True, (0.62, 0.792, 0.618)
    ),
    "prompts": Row("text prompts, no training", "prompts", True),
    "prompt_probe": Row("prompt probe", "prompt_probe", True),
}


def find_row(name: str) -> str:
    tidy = re.sub(r"[\s_-]+", "_", name.strip().lower())
    if tidy not in ROWS:
        raise BadInput(
            f'There is no model called "{name}".{did_you_mean(tidy, list(ROWS))} '
            f"The models are: {', '.join(ROWS)}."
        )
    return tidy


def split_lists(texts: list[str]) -> list[str]:
    """People write both ["a", "b"] and "a, b"."""
    return [part.strip() for text in texts for part in text.split(",") if part.strip()]


def choose_rows(settings: Baselines) -> list[str]:
    """The rows to train, in the tables' order. Refuses any that could not run."""
    asked = split_lists(settings.models)
    named = {find_row(name) for name in asked if name.lower() != "all"}
    check_features(settings.features)
    has_text = has_text_side(settings.features)
    if any(name.lower() == "all" for name in asked) or (
        not asked and (settings.features != HISTOGRAM or settings.finetune)
    ):
        named |= {name for name, row in ROWS.items() if has_text or not row.needs_text}
    elif not asked:
        named = {name for name, row in ROWS.items() if not row.needs_torch}
    chosen = [name for name in ROWS if name in named]

    for name in chosen:
        if ROWS[name].needs_text and not has_text:
            raise BadInput(
                f"The model {name} compares images with texts, which these features cannot. "
                "Use --features such as google/siglip2-base-patch16-224."
            )
        if ROWS[name].needs_torch:
            require_models_extra(f"The model {name}")
    if any(ROWS[name].is_xresnet for name in chosen):
        find_trunk(settings.xresnet_trunk)
    elif settings.finetune:
        raise BadInput("Only XResNet is fine-tuned. Add xresnet_adj to the models, or do not ask.")
    return chosen
