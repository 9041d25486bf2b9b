"""Whole tasks that the app and the command line share."""
