"""What the estimators share. One of them is a way in from here, its own settings, and `_fit_table`."""
