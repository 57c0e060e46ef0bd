"""Lower bounds on the ranks: jets by the book, and the shortcuts."""
