"""What the unit tests and the Molecule scenarios share."""
