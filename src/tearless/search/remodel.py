"""From the best Gaussian DAG to the best one under each column's own model.

Each step is taken only where the one before leaves a misfit, so a linear table costs one test.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tearless.arrays import Bools
from tearless.dag.equivalence import apply_knowledge, cpdag, pairs
from tearless.scores.basis import Z
from tearless.scores.gaussian import Gaussian
from tearless.scores.hurdle import bound_of
from tearless.scores.latent import Latent
from tearless.scores.models import Models
from tearless.scores.score import Scores, parents_of
from tearless.search import starts
from tearless.search.effort import Effort, Refined
from tearless.search.exact import is_feasible
from tearless.search.lookahead import descendants
from tearless.search.member import Members
from tearless.search.refine import refine
from tearless.table.constraints import Constraints

# One descent finds nearly all that the columns' own scores can, and they are dear.
OWN_WORK = 1e9
BRIEF_WORK = 2e8  # for a DAG that is only a start
_DENSE = 0.5  # of the pairs
_MANY_GAPS = 0.04  # of a column


def remodel(
    models: Models, own: Bools, dags: list[Bools], effort: Effort
) -> tuple[Scores, Refined]:
    """Search on from the `dags`, with scores of their own for the columns in `own`."""
    effort.monitor.report("Choosing models")
    dag, constraints = dags[0], models.gaussian.constraints
    if not (effort.exact or effort.restarts) and (settled := _as_lines(models, own, dag, effort)):
        return settled
    if (hidden := _under_cuts(models, dag, effort)) is not None:
        dag, constraints = hidden[0].parents, hidden[1]
        dags = [dag]
    elif models.loss == "l2" and not (models.sample.discrete.all() or models.gaussian.equal_noise):
        dags = [*dags, *_quick_dags(models, dag, effort)]

    def search(scores: Scores, last: bool = True) -> Refined:
        if hidden is not None:
            scores = replace(scores, gaussian=replace(scores.gaussian, constraints=constraints))
        ranked = sorted(dags, key=scores.own_cost) if len(dags) > 1 else dags
        own = effort._replace(work=OWN_WORK, exact=effort.exact and is_feasible(scores))
        if effort.restarts == 0 or not last or np.array_equal(*constraints):
            own = Effort(effort.monitor, effort.seed, restarts=0, work=0)
        return refine(scores, [starts.from_dag(dag) for dag in ranked], own)

    if models.gaps.mean(axis=1).max() > _MANY_GAPS:  # Their first draws lean towards the start.
        models.impute(dags[-1])
        dags = [search(models.scores(own, dags[-1]), last=False).parents]
    models.impute(dags[-1])
    found = search(scores := models.scores(own, dags[-1]))
    dags = [found.parents]
    if not effort.monitor.expired() and (richer := models.with_surfaces(scores, found.parents)):
        found = search(scores := richer)
    if hidden is not None and 2 * (constraints.allowed == constraints.required).all(
        axis=0
    ).sum() > len(own):
        found = found._replace(scores=hidden[0].scores)  # They chose most of it.
    return scores, found


def _as_lines(
    models: Models, own: Bools, dag: Bools, effort: Effort
) -> tuple[Scores, Refined] | None:
    """The best member of the DAG's class, if it is all lines and no score proposes a change.

    That spares a search where only the noise is not Gaussian. In a dense DAG, though, paths all but
    cancel, and the Gaussian score may have chosen a wrong class that is all lines too.
    """
    if models.sample.discrete[: len(own)][own].any() or models.gaps.any():
        return None
    if dag[: len(own)].sum() > _DENSE * len(own) * (len(own) - 1) / 2:
        return None
    scores, pattern = models.scores(own, dag), cpdag(len(own), pairs(dag))
    apply_knowledge(pattern, *scores.gaussian.constraints)
    decided = (j for j in scores.own if not pattern.neighbours[j])
    if not all(scores.family(j, parents_of(dag, j)).straight for j in decided):
        return None
    (prices, row), member = scores.prices, np.zeros_like(dag)
    for j, parents in Members(scores, pattern, effort.monitor).best(dag).items():
        member[list(parents), j] = True
    for j in scores.own:
        family = scores.family(j, parents_of(member, j))
        wanted, may_be = family.worth > prices[row[j]], ~descendants(member, j)
        if not family.straight or (wanted != member[:, j])[may_be].any():
            return None
    fixed = replace(
        scores, gaussian=replace(scores.gaussian, constraints=Constraints(member, member))
    )
    found = refine(fixed, [starts.from_dag(member)], effort._replace(restarts=0, work=0))
    return scores, found._replace(scores=scores)


def _quick_dags(models: Models, dag: Bools, effort: Effort) -> Iterator[Bools]:
    return (found for _, found in curved_dags(models, dag, effort))


def curved_dags(models: Models, dag: Bools, effort: Effort) -> Iterator[tuple[Gaussian, Bools]]:
    """The compiled score of lines in the ranks, and of sums of curves, each with its best DAG."""
    sample, score = models.sample, models.gaussian
    bases = [sample.basis(i) for i in range(sample.m)]
    outputs = np.array([basis.straight for basis in bases[: score.moments.d]])
    forms = [[basis.additive for basis in bases]]
    if any(basis.axis == Z for basis in bases):
        forms.insert(0, [basis.rows[Z : Z + 1] if basis.bends else basis.rows for basis in bases])
    for blocks in forms:
        F, ends = np.vstack(blocks), np.cumsum([0, *map(len, blocks)])
        C, mean = F @ F.T / sample.n, np.zeros(len(F))
        moments = replace(
            score.moments, mean=mean, C=C, starts=ends, outputs=outputs, kurtosis=None
        )
        curved = replace(score, moments=moments)
        yield curved, (dag := _quickly(curved, dag, effort))


def _quickly(score: Gaussian, dag: Bools, effort: Effort) -> Bools:
    brief = Effort(effort.monitor, effort.seed, restarts=0, work=BRIEF_WORK)
    return refine(Scores(score), [starts.from_dag(dag)], brief).parents


def _under_cuts(models: Models, dag: Bools, effort: Effort) -> tuple[Refined, Constraints] | None:
    """The DAG of the hidden numbers, if they explain the table better than their cuts do.

    The constraints that come with it keep the families that a cut has a part in.
    """
    sample, score, d = models.sample, models.gaussian, dag.shape[1]
    if models.loss != "l2" or score.equal_noise:
        return None
    bounded = [bound_of(*levels) is not None for levels in sample.levels]
    cut = ~sample.nominal & (sample.discrete | bounded)
    if not (cut & (sample.distinct > 2)).any():
        return None
    latent = Latent(models.table, score, cut)
    found = refine(Scores(latent.hidden), [starts.from_dag(dag)], effort)
    hidden = found.parents
    if latent.lead(_quickly(latent.seen, dag, effort), hidden) < 2 * score.least_gain:
        return None
    kept, (allowed, required) = cut[:d] | hidden[cut].any(axis=0), score.constraints
    return found, Constraints(np.where(kept, hidden, allowed), np.where(kept, hidden, required))
