"""Whole tasks of rebar identification."""
