"""The threads that read the evidence, so that the one that draws never has to."""
