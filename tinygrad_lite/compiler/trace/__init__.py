"""Recording what a call does to arrays, and simplifying the record."""
