"""Naive Bayes over groups of dependent columns, each with one joint table."""

from dataclasses import dataclass

from bayesift.fitting.structure import Links, dependent_groups
from bayesift.recipes.dependence import LinkCandidates, LinkingRecipe, Structure
from bayesift.recipes.semi_naive import check_count
from bayesift.table.labelled import Labelled
from bayesift.terms.semi_naive.families import Families


@dataclass(eq=False, repr=False, kw_only=True)
class GroupedNaiveBayesRecipe(LinkingRecipe):
    name = "grouped"

    max_size: int = 4

    def _link(self, data: Labelled, candidates: LinkCandidates) -> Structure:
        largest = check_count("max_size", self.max_size, 1, 12)
        axes, smoother = candidates.axes, candidates.smoother
        links = Links(self._searched_rows(data, axes), axes, smoother) if len(axes) > 1 else None
        groups = dependent_groups(links, largest) if links else []
        # A joint table is a chain: each member given the class and the members before it.
        chains = [tuple(group[: at + 1]) for group in groups for at in range(1, len(group))]
        children = [axes[chain[-1]] for chain in chains]
        names = tuple(candidates.names([axes[at] for at in group]) for group in groups)
        return Structure(Families.of(axes, chains, smoother), children, {"groups": names}, links)
