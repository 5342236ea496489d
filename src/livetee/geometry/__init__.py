"""Transforms, crops, surfaces and texture sampling."""
