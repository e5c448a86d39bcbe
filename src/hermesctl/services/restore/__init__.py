"""What makes an earlier home fit for this host, as it is declared today."""
