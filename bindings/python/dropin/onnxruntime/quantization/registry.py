"""The operators that can be quantised in each mode, by name: none."""

IntegerOpsRegistry: dict[str, type] = {}
QDQRegistry: dict[str, type] = {}
QLinearOpsRegistry: dict[str, type] = {}
