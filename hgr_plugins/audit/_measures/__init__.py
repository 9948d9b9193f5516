"""What the audit measures: rates, their comparisons, proxies, limits and the cost of a smaller gap."""
