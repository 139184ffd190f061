"""The built-in rules, one a file. Each compares facts, and `registry` lists them."""
