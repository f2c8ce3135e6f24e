"""The work of a command on many inputs: shared fits, records, previews, and going on where it stopped."""
