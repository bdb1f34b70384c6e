"""What every layer shares: messages, the Platform protocol, options, access, rate limits, logs and metrics."""
