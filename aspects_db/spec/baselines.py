"""The spec's [baselines] table: what the flow trains after a build."""

from aspects_db.spec.table import Table


class Baselines(Table):
    features: str = "histogram"
