"""Models on this machine, served by llama.cpp."""
