"""What is asked for: the criterion, the bounds, the costs, and which groups are compared."""
