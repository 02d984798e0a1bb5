"""What a modifier is and declares, and how its artefact is fitted and stored."""
