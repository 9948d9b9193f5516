"""Train one ordinary model to meet a bound, by changing the labels and weights that it is fitted to."""
