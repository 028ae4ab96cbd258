"""Labelled data sets: reading them as people save them, and preparing them for a fit."""
