"""A command that dies as one does when the system runs out of memory."""

import os
import time


def run(_):
    os._exit(9)


def hang(_):
    time.sleep(60)
