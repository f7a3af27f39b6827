"""The search for an agent's worst case: small problems on which its score grows fastest with the horizon."""
