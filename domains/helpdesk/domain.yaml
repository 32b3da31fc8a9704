goal: "Route the customer's message to one team: billing, shipping, returns, account, repairs or sales."
source: helpdesk
scorer: exact
train_size: 200
val_size: 40
test_size: 100
