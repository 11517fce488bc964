"""How well a model or an agent does, on results that it has not seen."""
