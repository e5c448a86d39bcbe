"""Work that several resources, checks and commands share."""
