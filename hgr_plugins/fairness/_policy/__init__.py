"""What is asked for: the criterion, the bounds, the costs, and which groups are compared."""

from hgr_plugins._stored import former_names

__getattr__ = former_names(__name__)  # pickles name this as the module of its classes
