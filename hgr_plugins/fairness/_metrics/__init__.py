"""How fairness is measured: the groups' rates, their gaps with intervals, and the plots."""
