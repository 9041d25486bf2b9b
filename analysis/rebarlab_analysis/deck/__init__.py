"""Bridge decks: rebar, anomalies and delaminations from radar and thermography."""
