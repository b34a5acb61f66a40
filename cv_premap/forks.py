"""Keeping a fork from splitting the work that is done on first use.

A child process has only the thread that forked. If another one was importing a module, the child inherits
that module's lock, held for ever. So code that imports on first use holds `first_use`, and a fork waits.
"""

import os
import threading

first_use = threading.RLock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=first_use.acquire, after_in_parent=first_use.release, after_in_child=first_use.release
    )
