eval: [python train.py val, python grade.py val]
test_eval: [python train.py test, python grade.py test]
metric: log_loss
minimize: true
editable: [train.py]
hidden: [answers]
require: [seconds < 10]
