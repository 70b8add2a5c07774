"""What every package uses: errors, rules for settings, signals, and finding code."""
