"""Publishing a model: its folder, its card, its lineage and pushes to the Hub."""
