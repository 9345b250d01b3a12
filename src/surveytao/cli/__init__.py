"""The command line: one thin module for each verb. Heavy imports happen inside the verbs."""
