"""What each method's scans hold: the layouts and conditions that every layer agrees on."""
