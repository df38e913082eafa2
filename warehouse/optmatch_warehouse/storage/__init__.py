"""The ledger of match versions, and the Delta tables that are published from it."""
