"""Settling one statement: look for a counter-example, and then for a proof."""
