"""This machine and its processes: cores, cards, folders, supervisord, and the launcher's plan."""
