# The shared capability tags. `words` and `example` serve `create --no-model`.
calculation:
  about: arithmetic, percentages, interest, loans, unit conversion
  words: [calculat, math, arithmetic, loan, interest, mortgage, payment, percent, budget, financ]
  tools: [calc]
  example: ["What is 15% of 240?", "36, from 240 * 0.15."]
data-profiling:
  about: describing the columns, gaps and ranges of a CSV file or table
  words: [csv, dataset, data set, spreadsheet, profil, column]
  tools: [csv_profile]
  example: ["What is in my table?", "Hand me the file, and I will report its columns, gaps and ranges."]
summarisation:
  about: shortening a text, meeting notes, action items
  words: [summar, transcript, minutes, meeting, digest, action item]
  example: ["Summarise: Ann said the launch slips to May. Bo will tell sales.", "The launch moves to May. Action: Bo tells sales."]
coding:
  about: writing, fixing or explaining programs
  words: [code, coding, program, python, javascript, sql, debug]
  example: ["Reverse a string s in Python.", "s[::-1]"]
writing:
  about: drafting or editing prose
  words: [essay, copywrit, proofread, readab, word count, prose, blog]
  tools: [text_stats]
  example: ["Tighten: due to the fact that it rained", "because it rained"]
classification:
  about: putting items into given categories
  words: [classif, triage, categor, label]
  example: ["Billing or shipping? 'I was charged twice.'", "billing"]
genetics:
  about: genes, DNA, inheritance, variants
  words: [genet, genom, dna, allele, heredit]
protein-structure:
  about: protein folding, domains, binding sites
  words: [protein, folding, enzyme]
molecular-biology:
  about: how molecules work in cells
  words: [molecular, biolog, genet, protein]
literature-search:
  about: finding and comparing research papers
  words: [literature, paper, citation]
evidence-appraisal:
  about: judging how strong a study or a claim is
  words: [evidence, research, study, studies, scientif]
prompt-design:
  about: writing or improving instructions for a language model
  words: [prompt]
