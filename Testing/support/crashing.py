"""A command that dies as one does when the system runs out of memory."""

import os


def run(_):
    os._exit(9)
