goal: Solve the maths word problem. End your reply with the answer as a number.
source: gsm8k
scorer: numeric
train_size: 900
test_size: 200
