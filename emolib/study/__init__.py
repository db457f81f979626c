"""Running the notebooks: what is stale, where results go, and what is made from them."""
