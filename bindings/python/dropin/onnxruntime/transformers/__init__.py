"""What optimum imports. `io_binding_helper` works; the graph optimiser is absent."""
