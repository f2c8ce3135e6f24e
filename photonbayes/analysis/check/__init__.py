"""Whether to trust a result, judged on the data itself."""
