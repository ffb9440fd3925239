"""Compiles a graph file with Halide, under several schedules, for the benchmarks to race.

It translates the forms of ops that the pipelines use, as a Halide programmer would write them. Its
schedules are generic, and an expert can beat them. It runs on Halide 14 and on the newest release.
"""
