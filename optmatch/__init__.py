"""OptMatch: match prediction and matchmaking for team games and sports."""
