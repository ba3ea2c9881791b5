"""From seed adjectives to a lexicon, through WordNet."""
