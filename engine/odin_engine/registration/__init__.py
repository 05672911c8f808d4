"""The steps that register the built-in body. pipeline/method.py shows them in order.

A scan gives Candidates (isolate/), each of which gets a Prediction (predict/) and becomes a FittedPerson
(fit/). All are in a working frame where the person is about 1.7 high: `_m` is such a person's metres.
"""
