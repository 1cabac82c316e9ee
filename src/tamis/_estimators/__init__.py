"""The scikit-learn classes. Each validates its input, calls one method and stores the result."""
