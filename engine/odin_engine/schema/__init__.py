"""What crosses to the worker and into files: the options, the results and their keys. Only numpy."""
