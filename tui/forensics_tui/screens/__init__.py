"""One screen a file. All but the first are imported when first opened."""
