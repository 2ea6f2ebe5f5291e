"""Changes behind turnout's back while clients query, and an oracle for their answers."""
