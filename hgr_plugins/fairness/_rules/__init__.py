"""What is chosen: the rule that turns those probabilities into decisions or scores within a bound."""
