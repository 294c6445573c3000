"""microsandbox hosts: the real `msb`, which boots nothing here, and a scripted one for running sandboxes."""
