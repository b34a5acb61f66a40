"""What detection is made of, for every family: the pyramid, the scan, suppression and threads."""
