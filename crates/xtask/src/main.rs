//! Development tasks: code generation, client suites and the benchmark.

fn main() {}
