"""What directs an edge."""
