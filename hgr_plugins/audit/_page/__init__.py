"""The audit's page: its sentences, its pictures and its templates."""
