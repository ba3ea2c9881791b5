"""How a model with a text side is asked about a phrase."""

_PHOTO = "a photo of {}."


def prompt(phrase: str) -> str:
    """For something that can be counted, as in "old dog"."""
    return _PHOTO.format(f"{'an' if phrase[0] in 'aeiou' else 'a'} {phrase}")


def prompts_for_any(phrase: str) -> list[str]:
    """For a mean over wordings, where the phrase may as well be "snow" or "dogs"."""
    return [_PHOTO.format(phrase), _PHOTO.format(f"a {phrase}"), phrase]
