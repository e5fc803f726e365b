"""Statistics on models estimated from samples, and correspondences between models."""
