"""One benchmark in each module, whose `measure` takes a `Lab` and returns a `Result`."""
