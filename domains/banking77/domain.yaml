goal: Name the intent of a bank customer's message.
source: banking77
train_size: 1000
test_size: 200
