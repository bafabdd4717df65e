"""The two papers' experiments, declared as tables of training runs."""
