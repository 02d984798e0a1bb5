"""`harness-ext sweep`: each setting's gain beside its cost, and the one to use."""
