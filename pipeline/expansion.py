"""The expand stage: keep the workspace's lexicon in step with its spec."""

from aspects_db.thesaurus.lexicon import Lexicon, Sides
from aspects_db.workspace import Workspace


def current_lexicon(workspace: Workspace) -> Lexicon:
    spec = workspace.spec
    return Lexicon(
        aspects={name: Sides(left=a.left, right=a.right) for name, a in spec.aspects.items()},
        nouns=spec.noun_list,
    )
