goal: Answer the question. If it lists options, answer with the letter in brackets, such as (A). If you explain, end with "So the answer is" and the answer.
source: bbh
scorer: final_answer
