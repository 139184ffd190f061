"""Where results go: reports, exports, alerts and other systems."""
