"""The scikit-learn classes. Each validates its input, runs its analysis and publishes the fit."""
