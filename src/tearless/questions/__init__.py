"""What a graph is asked: effects and checks from the rows, and probabilities from its model."""
