"""Cover, bar diameter and steel class from magnetic flux leakage."""
