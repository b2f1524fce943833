"""Drive agents through the cells of a study."""
