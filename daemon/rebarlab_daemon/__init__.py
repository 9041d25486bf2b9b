"""The process that owns the instruments and is the only writer of its campaigns."""
