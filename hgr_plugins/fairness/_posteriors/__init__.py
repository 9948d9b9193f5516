"""What is learned: the probabilities of the classes and of the groups, by cross-fitting any learner."""

from hgr_plugins._stored import former_names

__getattr__ = former_names(__name__)  # pickles name this as the module of its classes
