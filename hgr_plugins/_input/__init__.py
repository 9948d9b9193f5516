"""Read and check what users pass: tables, labels, attributes and weights. None of it is public."""
