"""Simulated bridge decks, as a radar and a thermal camera see them."""
