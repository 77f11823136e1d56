"""What every other layer shares: errors, settings, the registry and the trial protocol."""
