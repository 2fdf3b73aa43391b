"""A feed reranker: diversity, novelty and business rules, solved together."""

# Loaded on first use, so that checking a rules file does not wait for numba.
lazy from feedrank.messages import BadInput
lazy from feedrank.rules import RulesError
lazy from feedrank.selection.diversify import diversify
lazy from feedrank.service.reranker import Reranker

__all__ = ["BadInput", "Reranker", "RulesError", "diversify"]
