"""A scripted afternoon at an online shop, recorded through the public API."""
