"""How fairness is measured: the groups' rates, their gaps with intervals, and the plots."""

from hgr_plugins._stored import former_names

__getattr__ = former_names(__name__)  # pickles name this as the module of its classes
