"""One channel: from a block of stored values to gammas."""
