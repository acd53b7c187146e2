//! Proposers, their tools and their budget.
