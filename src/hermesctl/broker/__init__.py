"""What runs in the broker's own process. Only `addon` and `serve` need mitmproxy."""
