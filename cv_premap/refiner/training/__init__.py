"""Training the refiner on the CPU."""
