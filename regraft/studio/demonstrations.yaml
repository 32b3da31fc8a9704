# A small model follows an example better than an instruction, so it sees these exchanges before
# the prompt of the same name in prompts.yaml. Their subjects are far from most users'.
requirements:
  - text: "The agent: Translates restaurant menus into English"
    reply:
      capabilities: [translation]
      constraints: [Keep the order of the dishes.]
      safety_rules: [Never leave out an ingredient.]
      tools: []
      planner: react
      memory: scratchpad
draft:
  - text: |
      description: Translates restaurant menus into English
      capabilities:
      - translation
      tools: []
    reply:
      role_definition: You are a translator of restaurant menus.
      system_prompt: >-
        Translate each dish that the user gives you into English. Keep the order and the prices.
        Reply with the translation only.
      few_shot_examples:
        - {input: "Sopa de ajo, 6 euros", output: "Garlic soup, 6 euros"}
        - {input: "Tarte aux pommes", output: "Apple tart"}
revise:
  - text: |
      description: Translates restaurant menus into English
      role_definition: You are a translator of restaurant menus.
      system_prompt: Translate each dish into English.
      few_shot_examples:
      - input: Sopa de ajo, 6 euros
        output: Garlic soup, 6 euros
      - input: Tarte aux pommes
        output: Apple tart

      Changes:
      add (format): Say that prices must be kept.
    reply:
      role_definition: You are a translator of restaurant menus.
      system_prompt: Translate each dish into English. Keep every price as it is.
      few_shot_examples:
        - {input: "Sopa de ajo, 6 euros", output: "Garlic soup, 6 euros"}
        - {input: "Tarte aux pommes", output: "Apple tart"}
distill:
  - text: |
      description: Translates restaurant menus into English
      role_definition: You are an experienced and careful translator of restaurant menus.
      system_prompt: Please translate each dish that you are given into English. It is important
        that you keep every price as it is, and never change one.
      few_shot_examples:
      - input: Sopa de ajo, 6 euros
        output: Garlic soup, 6 euros
      - input: Tarte aux pommes
        output: Apple tart
      - input: Gegrillter Lachs mit Kartoffeln, 18 Euro
        output: Grilled salmon with potatoes, 18 euros
    reply:
      role_definition: You translate menus.
      system_prompt: Translate each dish into English. Keep the prices.
      few_shot_examples:
        - {input: "Sopa de ajo, 6 euros", output: "Garlic soup, 6 euros"}
        - {input: "Tarte aux pommes", output: "Apple tart"}
verify:
  - text: |
      Capabilities: translation

      Long:
      system_prompt: Please translate each dish that you are given into English.

      Short:
      system_prompt: Translate each dish into English.
    reply: {lost_capabilities: []}
  - text: |
      Capabilities: translation, allergy-advice

      Long:
      system_prompt: Translate each dish into English, and warn of any nuts or gluten in it.

      Short:
      system_prompt: Translate each dish into English.
    reply: {lost_capabilities: [allergy-advice]}
checks:
  - text: "The agent: Translates restaurant menus into English"
    reply:
      cases:
        - {request: "Translate: Pollo asado con patatas, 12 euros", must_contain: "Roast chicken, potatoes, 12"}
        - {request: "What is soupe de poisson?", must_contain: "fish soup"}
table_checks:
  - text: "The agent: Describes tables"
    reply:
      cases:
        - {request: "How many rows has it?", must_contain: "2 rows", table: "dish,price\nsoup,6\ntart,4"}
        - {request: "What is the range of the heights?", must_contain: "3 to 9", table: "height\n3\n9\n5"}
critique:
  - text: |
      description: Translates restaurant menus into English
      system_prompt: Translate.

      Its failures:
      - Asked: Pollo asado, 12 euros
        Wanted: Roast chicken, 12
        Got: Chicken
    reply:
      points:
        - {topic: format, action: add, suggestion: "Tell it to keep every price.", safety_veto: false}
classify:
  - text: "Request: Write a Go function that sorts a slice."
    reply: {parts: [{tags: [coding], request: "Write a Go function that sorts a slice.", after: []}]}
  - text: "Request: Will it rain tomorrow?"
    reply: {parts: [{tags: [other], request: "Will it rain tomorrow?", after: []}]}
  - text: "Request: Shorten this invoice, and then add 20% to its total."
    reply:
      parts:
        - {tags: [summarisation], request: "Shorten this invoice.", after: []}
        - {tags: [calculation], request: "Add 20% to the invoice's total.", after: [1]}
  - text: "Request: Give me the gist of this report."
    reply: {parts: [{tags: [summarisation], request: "Give me the gist of this report.", after: []}]}
  - text: "Request: Which country has the longest coast?"
    reply: {parts: [{tags: [other], request: "Which country has the longest coast?", after: []}]}
  - text: "Request: Here is my table. What is in it?"
    reply: {parts: [{tags: [data-profiling], request: "Here is my table. What is in it?", after: []}]}
