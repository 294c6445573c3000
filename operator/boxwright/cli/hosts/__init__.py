"""host add: one module for each backend, named as its field of a BoxHost, with an `add(draft, ...)`."""
