"""Numbers and reports that build on the posterior."""
