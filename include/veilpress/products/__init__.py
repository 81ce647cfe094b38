"""Each kind of product: the planner that asks for its rounds, and the estimator that reads them."""
