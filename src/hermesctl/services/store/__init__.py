"""What is installed as root: Debian's packages, pinned builds and their links."""
