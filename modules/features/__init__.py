"""Feature spaces: frozen functions ψ of the observation, in which skills must differ."""
