"""Put together the gateway, the sandboxes and the evaluator that a command works with."""
