"""Phrases that messages, pages and cards share."""


def counted(number: int, noun: str) -> str:
    """As "1 photo" and "1,200 photos"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
