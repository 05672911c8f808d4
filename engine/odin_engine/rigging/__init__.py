"""Binding a scan's own vertices to the fitted skeleton."""
