"""Counts in, gamma priors and posteriors out."""
