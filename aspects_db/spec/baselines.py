"""The spec's [baselines] table: what the flow trains after a build."""

from typing import Annotated

from pydantic import Field

from aspects_db.spec.table import Table, Texts


class Baselines(Table):
    features: str = "histogram"
    models: Texts = []  # empty: the rows that suit the features
    seeds: Annotated[int, Field(ge=1, le=100)] = 3
    zero_shot_cells: Texts = []  # empty: the release's. Or cells, "each" or "none"
    xresnet_trunk: str = "timm/resnet50.a1_in1k"
    finetune: bool = False
    finetune_epochs: Annotated[int, Field(ge=1, le=1000)] = 30
