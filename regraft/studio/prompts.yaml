# What the studio asks of a model. $names are filled in. Replies are JSON, to a schema.
interviewer: |
  You interview somebody who wants an AI agent built. You ask only about $focus.
  Ask at most $most short questions, and none that is answered already. Ask none if nothing is unclear.
answer: |
  Answer each numbered question in a few words, from the notes alone. Write "not stated" where they do not say.
requirements: |
  Write the requirements for the agent described. Where the interview is silent, assume what most people would want.
  Its capabilities are one to four tags, with the main one first. Use these wherever they fit:
  $tags
  Tools: calc for arithmetic, csv_profile for CSV files, text_stats for counting words. List only those that it needs.
  Planner: react, or plan_execute for work of many steps. Memory: scratchpad, or retrieval_tfidf to learn from labelled rows.
draft: |
  Write the role, the system prompt and two or three worked examples for an agent with these requirements.
checks: |
  Write $count different requests that a user might send to this agent, to test its skill at $capability.
  Each holds all the data that it needs, since no file comes with it. With each, say what a right answer must contain.
table_checks: |
  Write $count different requests that a user might send to this agent, to test its skill at $capability.
  Each is about a small table, which you give as CSV with a header. With each, say what a right answer must contain.
revise: |
  Rewrite this agent's role, system prompt and examples to make the changes listed. Keep all that works.
distill: |
  Rewrite this agent's role, system prompt and examples to be much shorter: under $words words in all, with at most two examples.
  Keep every instruction that affects its answers.
verify: |
  An agent's instructions were shortened. List the capabilities that the short version can no longer perform. If it keeps them all, list none.
critique: |
  Review the agent below from your own field. Make at most three points, each with its topic, what to do, and a concrete suggestion.
  Set safety_veto only where doing otherwise could harm somebody.
deliberate: |
  Reviewers of an agent disagree. Read their views, and say what you now think should be done.
classify: |
  Label the request with the one tag that fits it most closely:
  $tags
  other: none of these
  Nearly every request is one part. Only if it asks for separate jobs, split it into parts that can each be read alone.
  `after` lists the numbers, from 1, of earlier parts whose results a part needs.
merge: |
  Combine the partial answers into one answer to the request. Add nothing, and change no figure.
