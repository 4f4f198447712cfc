"""PDF reports, metrics and plot data, made from evaluations and training logs."""
