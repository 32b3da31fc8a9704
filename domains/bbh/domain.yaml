goal: Answer the question. If it lists options, answer with the letter in brackets, such as (A).
source: bbh
