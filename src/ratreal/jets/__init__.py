"""Fast power series and their ranks, modulo a prime or in balls."""
