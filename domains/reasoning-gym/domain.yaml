goal: Solve the puzzle, and answer in the form that it asks for.
source: reasoning-gym
train_size: 300
val_size: 100
test_size: 200
