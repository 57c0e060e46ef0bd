"""Elimination modulo a prime, guided by one known solution.

Every polynomial here has its coefficients in the field F that the data generate, and vanishes at the true point. The
other solutions are that point's conjugates over F, so such a polynomial vanishes at all of them or at none. One
evaluation therefore decides each test for zero, and no case is ever split. For this to hold, every operation must be
rational over F: a gcd, a content, a square-free part, a remainder or a row reduction, but never a factorisation.
"""
