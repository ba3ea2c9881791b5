"""Why a word is in the lexicon, or is not, and which senses it has."""

from aspects_db.spec import clean_tag, plain_word
from aspects_db.thesaurus.lexicon import Lexicon
from aspects_db.thesaurus.wordnet import open_wordnet


def explain(lexicon: Lexicon, word: str) -> list[str]:
    tag, lines = clean_tag(word), []
    for adjective, origin in lexicon.origins.items():
        if clean_tag(adjective) != tag:
            continue
        lines.append(f'"{adjective}" is in {origin.side}: {origin.explanation}.')
        if nouns := [noun for other, noun in lexicon.excluded_pairs if other == adjective]:
            why = "thesaurus.exclude"
            if adjective in lexicon.sexualised:
                why = f"thesaurus.child_nouns, as it can be sexualised, or {why}"
            lines.append(f"It is not paired with {', '.join(nouns)} (by {why}).")
        lines += [
            f'"{adjective} {warning.noun}" also reads as {warning.meaning}.'
            for warning in lexicon.warnings
            if warning.adjective == adjective
        ]
    lines += [
        f'"{refusal.word}" was refused for {refusal.side}: {refusal.reason}. '
        f"It was reached as {refusal.explanation}."
        for refusal in lexicon.refusals
        if clean_tag(refusal.word) == tag
    ]
    return lines or [f'"{plain_word(word)}" is not a seed, and no seed led to it.']


def list_senses(word: str) -> list[str]:
    """The senses that `thesaurus.senses` takes for a word, commonest first."""
    word = plain_word(word)
    if not (uses := open_wordnet().uses(word)):
        return [f'WordNet has no adjective "{word}".']
    lines = [f'Its senses. To pin one: senses = {{ "{word}" = ["{uses[0].name}"] }}']
    for use in uses:
        others = ", ".join(other for other in use.sense.words if other != word)
        lines.append(f"  {use.name}  {use.sense.definition}" + (f" ({others})" if others else ""))
    return lines
