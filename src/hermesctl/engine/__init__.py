"""The converge: one transaction that brings this host to its declaration, or rolls back."""
