"""The one evaluator for every policy."""
