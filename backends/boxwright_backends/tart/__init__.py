"""Tart VMs on a Mac: Linux and macOS."""
