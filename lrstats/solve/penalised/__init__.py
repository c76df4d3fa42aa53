"""Penalised logistic and softmax regression: Newton's method, paths over α, and gradient descent.

Weights are a (features + 1, outputs) array whose last row is the bias. Two classes have one output, and more
have one each. Scores are (outputs, rows), as in the families.
"""
