"""The shipped specs and lexicons."""

from importlib import resources

SHIPPED_SPECS = ("paper", "recommended", "commons")


def shipped_spec(name: str) -> str:
    return resources.files(__name__).joinpath(f"{name}.toml").read_text("utf-8")
