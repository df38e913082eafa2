"""The built-in formats. The tabular ones are column mappings, in the TOML files beside this."""
