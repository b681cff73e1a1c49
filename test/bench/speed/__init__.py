"""The rows of scripts/bench. Each is a function that takes a Bench and yields Rows."""
