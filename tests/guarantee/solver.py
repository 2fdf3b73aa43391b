"""The same rules, solved exactly by OR-Tools CP-SAT."""

from ortools.sat.python import cp_model

from tests.guarantee.meaning import hard_counts, wishes

_WORK_LIMIT = 20.0  # in CP-SAT's deterministic units


class Undecided(Exception):
    """The solver reached its own limit."""


def _solve(case, length, counts, maximise=False):
    """The best total score, 0 if that was not asked for, or None if no slate exists."""
    model, items = cp_model.CpModel(), range(len(case.candidates))
    placed = [[model.new_bool_var("") for _ in range(length)] for _ in items]
    for position in range(length):
        model.add_exactly_one(placed[item][position] for item in items)
    for item in items:
        model.add_at_most_one(placed[item])
    for cells, least, most in counts:
        possible = min(len(cells), len(frozenset().union(*(members for members, _ in cells))))
        if least > possible:
            return None
        if least or most < possible:
            total = cp_model.LinearExpr.sum([placed[i][p] for members, p in cells for i in members])
            model.add_linear_constraint(total, least, most)
    if maximise:
        model.maximize(sum(round(case.candidates[i]["score"] * 1e5) * sum(placed[i]) for i in items))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.max_deterministic_time = 1, _WORK_LIMIT
    solver.parameters.linearization_level, solver.parameters.cp_model_presolve = 2, False
    solver.parameters.cp_model_probing_level, solver.parameters.symmetry_level = 0, 0
    status = solver.solve(model)
    if status not in (cp_model.OPTIMAL, cp_model.INFEASIBLE):
        raise Undecided
    return solver.objective_value / 1e5 if status == cp_model.OPTIMAL else None


def _every_count(case):
    return hard_counts(case, case.size) + [c for wish in wishes(case, case.size) for c in wish.counts]


def full_slate_exists(case):
    return _solve(case, case.size, _every_count(case)) is not None


def best_total_score(case):
    return _solve(case, case.size, _every_count(case), maximise=True)


def follows_priority(case, slate):
    """Whether no longer slate exists, and no wish was given up that fits with those kept before it."""
    length = len(slate)
    if length < case.size and _solve(case, length + 1, hard_counts(case, length + 1)) is not None:
        return False
    kept = hard_counts(case, length)
    for wish in wishes(case, length):
        if not wish.missed_by(slate):
            kept += wish.counts
        elif _solve(case, length, kept + wish.counts) is not None:
            return False
    return True
