"""Whole tasks of strength monitoring that the app and the command line share."""
