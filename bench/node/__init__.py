"""The benchmark in Node.js."""
