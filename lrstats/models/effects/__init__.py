"""Average marginal effects and average predictions, with delta-method errors."""
