"""TPC-H and TPC-DS, with each query as a pipeline. The tests use `suites`, `data` and `answers` too."""
