"""A deployment as a whole: binding its parts together, examining them, moving a store, and recovering from a loss."""
