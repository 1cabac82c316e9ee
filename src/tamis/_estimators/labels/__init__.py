"""The parts of the classifiers that need scikit-learn: the label filter, and fitting with its weights."""
