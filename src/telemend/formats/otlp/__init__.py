"""OpenTelemetry's protocol in its JSON encoding."""
