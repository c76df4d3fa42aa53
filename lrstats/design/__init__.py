"""From a table and a formula to rows, an outcome and a matrix."""
