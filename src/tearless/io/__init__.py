"""Tables and knowledge in; graphs in and out."""
