"""A driver rollout: what Git asks for, what is stored of it, and what a provider sees."""
