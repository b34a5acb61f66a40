"""Training the pre-mapped families, HOG and COV."""
