"""Tasks of EMAD surveys that the app and the commands share."""
