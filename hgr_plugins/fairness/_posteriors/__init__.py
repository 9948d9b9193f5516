"""What is learned: the probabilities of the classes and of the groups, by cross-fitting any learner."""
