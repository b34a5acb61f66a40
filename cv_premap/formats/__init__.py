"""Readers and writers of cascades, samples, lists, annotations and images."""
