"""Catching the figures in an answer that nothing gave the model.

`reading` finds figures in text, `evidence` holds those that a prompt gives, `claims` judges an
answer's by them, and `checking` does that to a model's stream.
"""
