"""One module for each engine, named like its extra. Each imports its driver, and has a class `Engine`."""
