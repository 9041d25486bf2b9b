"""Whole tasks on bridge decks."""
