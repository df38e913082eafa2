"""Hero2Vec and Player2Vec: sections 4.2 and 4.3 of the OptMatch paper."""
