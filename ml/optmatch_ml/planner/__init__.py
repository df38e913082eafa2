"""The online planner, which splits a queue into fair matches."""
