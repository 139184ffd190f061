"""`forensics run`: `supervisor` starts the program, and `inside` runs in each of its Python processes."""
